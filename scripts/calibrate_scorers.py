"""Write the default calibration of the similarity scorers. Run it after changing one."""

import json
from pathlib import Path

from gputraj.scoring import combining

if __name__ == "__main__":
    blocks = [f' "{key}": {json.dumps(table)}' for key, table in combining.measure_calibration().items()]
    Path(combining.__file__).with_name("calibration.json").write_text("{\n" + ",\n".join(blocks) + "\n}\n")
