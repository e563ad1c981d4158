"""Convert your copy of the CASIA-A silhouettes, whose walks are folders of images such as fyc/00_1.

python dataset_scripts/convert_casia_a.py silhouettes casia-a --train-subjects 8

It takes every option of `mmgait prepare`.
"""

import sys

from mmgait_cli import main

PRESET = ["--source=CASIA-A", "--pattern={subject}/{view}_{condition}"]

if __name__ == "__main__":
    sys.argv[1:1] = ["prepare", *PRESET]
    main()
