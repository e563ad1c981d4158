"""Train a gait model: ``accelerate launch train.py --recipe omnigait --data mmgait --output runs/omnigait``."""

from mmgait_cli import train

if __name__ == "__main__":
    train()
