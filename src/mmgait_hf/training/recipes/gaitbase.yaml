_gaitbase:
  extends: _images
  description: GaitBase, as published
  model: {type: gaitbase}

gaitbase-rgb_sils: {extends: _gaitbase, model: {streams: [rgb_sils], crop_width: 44}}
gaitbase-ir_sils: {extends: _gaitbase, model: {streams: [ir_sils], crop_width: 44}}
gaitbase-rgb: {extends: _gaitbase, model: {streams: [rgb]}}
gaitbase-ir: {extends: _gaitbase, model: {streams: [ir]}}
gaitbase-depth: {extends: _gaitbase, model: {streams: [depth]}}
gaitbase-event: {extends: _gaitbase, model: {streams: [event]}}
gaitbase-lidar_depth: {extends: _gaitbase, model: {streams: [lidar_depth]}}
gaitbase-radar_depth: {extends: _gaitbase, model: {streams: [radar_depth]}}

deepgaitv2-p3d:
  extends: _images
  description: DeepGaitV2-P3D, as published
  model: {type: deepgaitv2}
  batch: {ordered: true}

skeletongait:
  extends: _images
  description: SkeletonGait, as published
  model: {type: skeletongait}
  batch: {ordered: true}
  schedule: {milestones: [20000, 30000, 40000]}
  mixed_precision: "no"

_tiny_residual:
  extends: _tiny
  model: {downscale: 2, channels: [8, 16, 32], depths: [1, 1, 1], strides: [1, 2, 2], strips: [8], embedding_dim: 32}
  batch: {people: 8, walks: 4, frames: 6}
  steps: 300

gaitbase-tiny:
  extends: _tiny_residual
  description: GaitBase for CPUs
  model: {type: gaitbase, crop_width: 44}

deepgaitv2-tiny:
  extends: _tiny_residual
  description: DeepGaitV2-P3D for CPUs
  model: {type: deepgaitv2}
  batch: {ordered: true}

skeletongait-tiny:
  extends: _tiny_residual
  description: SkeletonGait for CPUs
  model: {type: skeletongait}
  batch: {ordered: true}
