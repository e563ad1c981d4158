_crossmodal:
  extends: _images
  description: The cross-modal network, as published
  model: {type: crossmodal}
  batch: {walks: 8}

crossmodal-depth-ir_sils: {extends: _crossmodal, model: {streams: [depth, ir_sils]}}
crossmodal-depth-lidar_depth: {extends: _crossmodal, model: {streams: [depth, lidar_depth]}}
crossmodal-depth-radar_depth: {extends: _crossmodal, model: {streams: [depth, radar_depth]}}
crossmodal-depth-rgb_sils: {extends: _crossmodal, model: {streams: [depth, rgb_sils]}}
crossmodal-ir_sils-lidar_depth: {extends: _crossmodal, model: {streams: [ir_sils, lidar_depth]}}
crossmodal-ir_sils-radar_depth: {extends: _crossmodal, model: {streams: [ir_sils, radar_depth]}}
crossmodal-ir_sils-rgb_sils: {extends: _crossmodal, model: {streams: [ir_sils, rgb_sils], crop_width: 44}}
crossmodal-lidar_depth-radar_depth: {extends: _crossmodal, model: {streams: [lidar_depth, radar_depth]}}
crossmodal-lidar_depth-rgb_sils: {extends: _crossmodal, model: {streams: [lidar_depth, rgb_sils]}}
crossmodal-radar_depth-rgb_sils: {extends: _crossmodal, model: {streams: [radar_depth, rgb_sils]}}

crossmodal-tiny:
  extends: _tiny_residual
  description: The cross-modal network for CPUs
  model: {type: crossmodal, streams: [depth, rgb_sils], crop_width: 44, softmax_weight: 0.2} # only triplets align the two heads
  batch: {frames: 4}
  optimizer: {lr: 0.005}
  steps: 500
