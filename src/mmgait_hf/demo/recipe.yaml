extends: _tiny
description: The packaged model
model:
  type: omnigait
  crop_width: 48
  downscale: 2
  stem_channels: [16, 16]
  channels: [32, 64, 128]
  strides: [2, 2, 1]
  embedding_dim: 64
  softmax_weight: 0.5
batch: {people: 16, walks: 2, frames: 6}
outputs: {always: [rgb_sils, depth, lidar_depth], others: 1}
augment:
  image: {perspective: 0.1, rotation: 0.2, max_degrees: 5}
optimizer: {lr: 0.006, weight_decay: 0.05}
schedule: {warmup_share: 0.05, final_divisor: 10}
steps: 5400
log_every: 50
save_every: 100
