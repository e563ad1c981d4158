_poses:
  extends: _benchmark
  batch: {people: 8, walks: 16, frames: 30, ordered: true}
  mixed_precision: "no"

gaitgraph:
  extends: _poses
  description: GaitGraph, as published
  model: {type: gaitgraph}
  batch: {people: 64, walks: 2, vary_people: true, frames: 60, slack: 0, clips: 2, clip_window: 307}
  augment:
    pose: {swap_sides: 0.1, reverse: 0.5, point_noise: 0.1, joint_noise: 0.2}
  optimizer: {type: adam, lr: 0.01, weight_decay: 0.00001}
  schedule: {type: one_cycle}
  steps: 14000

gaitgraph2:
  extends: _poses
  description: GaitGraph2, as published
  model: {type: gaitgraph2}
  batch: {slack: 0}
  augment:
    pose: {point_noise: 0.05}
  optimizer: {type: adamw, lr: 0.005, weight_decay: 0.00001}
  schedule: {type: one_cycle}
  steps: 3000
  eval_every: 1000

_three_phases:
  extends: _poses
  augment:
    pose: {swap_sides: 0.1, joint_noise: 0.3}
  optimizer: {type: adam, lr: 0.001, weight_decay: 0.00002}
  schedule: {type: one_cycle, three_phase: true, warmup_share: 0.475, start_divisor: 100}
  steps: 40000

gaittr:
  extends: _three_phases
  description: GaitTR, as published
  model: {type: gaittr}
  augment:
    pose: {mirror: 0.5} # the reference's config says 0.1, under a key that it ignores
  schedule: {final_divisor: 1000}

_gpgait:
  extends: _three_phases
  description: GPGait, as published
  model: {type: gpgait}
  batch: {ordered: false}
  schedule: {warmup_share: 0.5}

gpgait-pose2d: {extends: _gpgait, model: {streams: [pose2d], max_frames: null}}
gpgait-pose3d: {extends: _gpgait, model: {streams: [pose3d]}}

_gpgaitpp:
  extends: _three_phases
  description: GPGait++, as published
  model: {type: gpgaitpp}

gpgaitpp-pose2d: {extends: _gpgaitpp, model: {streams: [pose2d]}}
gpgaitpp-pose3d: {extends: _gpgaitpp, model: {streams: [pose3d]}}

# All of them standardise the poses, so that a short run need not learn to ignore where a person stands.
_tiny_poses:
  extends: _tiny
  model: {body_height: 225, embedding_dim: 32}
  batch: {people: 8, walks: 4, frames: 12, ordered: true, slack: 0}
  steps: 400

gaitgraph-tiny:
  extends: _tiny_poses
  description: GaitGraph for CPUs
  model: {type: gaitgraph, block: basic, branch_channels: [16], channels: [32], temperature: 0.2}
  batch: {frames: 8, clips: 2}
  steps: 900

gaitgraph2-tiny:
  extends: _tiny_poses
  description: GaitGraph2 for CPUs
  model: {type: gaitgraph2, branch_channels: [8], channels: [32], reduction: 2, temperature: 0.1}

gaittr-tiny:
  extends: _tiny_poses
  description: GaitTR for CPUs
  model: {type: gaittr, channels: [16, 32], heads: 1, dropout: 0}

gpgait-tiny:
  extends: _tiny_poses
  description: GPGait for CPUs
  model: {type: gpgait, channels: [16], shared_blocks: 1}

gpgaitpp-tiny:
  extends: _tiny_poses
  description: GPGait++ for CPUs
  model: {type: gpgaitpp, channels: [16], shared_blocks: 1, dropout: 0}
