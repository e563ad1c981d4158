gaitset:
  extends: _images
  description: GaitSet, as published
  model: {type: gaitset}
  schedule: {milestones: [10000, 20000, 30000]}
  steps: 40000

gaitpart:
  extends: _images
  description: GaitPart, as published
  model: {type: gaitpart}
  batch: {ordered: true}
  optimizer: {type: adam, lr: 0.0001, weight_decay: 0.0}
  schedule: {milestones: [100000]}
  steps: 120000

gaitgl:
  extends: _images
  description: GaitGL, as published
  model: {type: gaitgl}
  batch: {ordered: true}
  optimizer: {type: adam, lr: 0.0001, weight_decay: 0.0005}
  schedule: {milestones: [70000]}
  steps: 80000

_tiny_plain:
  extends: _tiny
  model: {downscale: 2, embedding_dim: 32}
  batch: {people: 8, walks: 4, frames: 6}
  steps: 300

gaitset-tiny:
  extends: _tiny_plain
  description: GaitSet for CPUs
  model: {type: gaitset, channels: [8, 16, 32], strips: [8]}

gaitpart-tiny:
  extends: _tiny_plain
  description: GaitPart for CPUs
  model: {type: gaitpart, channels: [[8], [16, 16], [32]], focal_strips: [[1], [1, 2], [2]], strips: [8]}
  batch: {ordered: true}

gaitgl-tiny:
  extends: _tiny_plain
  description: GaitGL for CPUs
  model: {type: gaitgl, stem_channels: [8], channels: [[8], [16]], local_strips: 2, parts: 16}
  batch: {ordered: true}
