description: GaitBase for CPUs
model:
  type: gaitbase
  format_version: 2
  streams:
  - rgb_sils
  max_frames: 720
  distance: euclidean
  embedding_after_neck: false
  num_classes: 2
  triplet_weight: 1.0
  triplet_margin: 0.2
  softmax_weight: 1.0
  logit_scale: 16.0
  label_smoothing: 0.1
  data_source:
    kind: simulated
    description: parity inputs
  ancestors: []
  conventions: {}
  keep_joint_order: true
  frame_size: 64
  crop_width: 44
  color_normalization: imagenet
  downscale: 2
  block: 2d
  channels:
  - 4
  - 4
  - 4
  depths:
  - 1
  - 1
  - 1
  strides:
  - 1
  - 2
  - 2
  max_pool: false
  strips:
  - 8
  embedding_dim: 4
batch:
  people: 2
  walks: 4
  frames: 6
  stream_frames: {}
  ordered: false
  slack: 4
  clips: 1
  clip_window: null
  vary_people: false
  shared_draws: true
  missing_streams: borrow
outputs: null
augment:
  image:
    perspective: 0.0
    flip: 0.0
    rotation: 0.0
    max_degrees: 10.0
    rotate_as_published: false
  pose:
    swap_sides: 0.0
    reverse: 0.0
    mirror: 0.0
    point_noise: 0.0
    joint_noise: 0.0
  cloud:
    flip: 0.0
    scale: 0.0
    scale_range:
    - 0.8
    - 1.25
optimizer:
  type: adamw
  lr: 0.01
  weight_decay: 0.01
  momentum: 0.9
schedule:
  type: one_cycle
  warmup_share: 0.15
  start_divisor: 25.0
  final_divisor: 10000.0
  three_phase: false
steps: 2
seed: 0
mixed_precision: auto
freeze_batch_norm: false
recompute: false
compile: false
log_every: 20
save_every: 200
eval_every: 0
protocol: mmgait
workers: null
