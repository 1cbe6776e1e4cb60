from gputraj.cli.main import main

main()
