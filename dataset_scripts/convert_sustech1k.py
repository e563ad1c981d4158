"""Convert your copy of SUSTech1K, whose walks hold sixteen numbered pickles each.

python dataset_scripts/convert_sustech1k.py SUSTech1K-Released-pkl sustech1k --partition SUSTech1K.json

It takes every option of `mmgait prepare`.
"""

import sys

from mmgait_cli import main

PRESET = [
    "--source=SUSTech1K",
    "--modality=lidar_pcd=00-*",
    "--modality=lidar_depth=01-*",
    "--modality=rgb=05-*",
    "--modality=rgb_sils=06-*",
]

if __name__ == "__main__":
    sys.argv[1:1] = ["prepare", *PRESET]
    main()
