omnigait:
  extends: _images
  description: The published OmniGait
  model:
    type: omnigait
    streams: [rgb, rgb_sils, heatmap, event, ir, ir_sils, depth, lidar_depth, radar_depth]
  batch: {walks: 4, frames: 16}

omnigait-tiny:
  extends: _tiny
  description: OmniGait for CPUs, on the image streams that the data has
  model:
    type: omnigait
    crop_width: 40
    downscale: 2
    stem_channels: [8, 8]
    channels: [16, 32]
    strides: [2, 2]
    embedding_dim: 32
  batch: {people: 8, walks: 2, frames: 2}
  steps: 600
