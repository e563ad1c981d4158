"""Convert your copy of the MMGait release, so that `load_dataset("mmgait", "rgb_sils")` works beside the output.

python dataset_scripts/convert_mmgait.py MMGait-pkl mmgait --partition mmgait.json

It takes every option of `mmgait prepare`.
"""

import sys

from mmgait_cli import main

PRESET = ["--source=MMGait"]

if __name__ == "__main__":
    sys.argv[1:1] = ["prepare", *PRESET]
    main()
