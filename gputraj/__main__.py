from gputraj.commands.main import main

main()
