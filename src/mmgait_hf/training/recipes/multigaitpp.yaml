_multigaitpp:
  extends: _images
  description: MultiGait++, as published
  model: {type: multigaitpp}
  batch: {walks: 8, ordered: true}

multigaitpp-depth: {extends: _multigaitpp, model: {streams: [rgb_sils, depth]}}
multigaitpp-event: {extends: _multigaitpp, model: {streams: [rgb_sils, event]}}
multigaitpp-heatmap: {extends: _multigaitpp, model: {streams: [rgb_sils, heatmap]}}
multigaitpp-lidar_depth: {extends: _multigaitpp, model: {streams: [rgb_sils, lidar_depth]}}

multigaitpp-tiny:
  extends: _tiny_residual
  description: MultiGait++ for CPUs
  model: {type: multigaitpp, crop_width: 44}
  batch: {walks: 2, frames: 4, ordered: true}
  steps: 240
