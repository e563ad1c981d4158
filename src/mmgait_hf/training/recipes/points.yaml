_lidargaitpp:
  extends: [_benchmark, _sgd]
  description: LidarGait++, as published
  model: {type: lidargaitpp}
  batch: {people: 8, walks: 8, frames: 10}
  augment:
    cloud: {scale: 1.0}
  schedule: {type: cosine, final_lr: 0.0001}
  steps: 40000
  mixed_precision: "no"

lidargaitpp-lidar_pcd: {extends: _lidargaitpp, model: {streams: [lidar_pcd]}, augment: {cloud: {flip: 0.15}}}
lidargaitpp-radar_pcd: {extends: _lidargaitpp, model: {streams: [radar_pcd], num_points: 512}}

pointfusion:
  extends: [_benchmark, _sgd]
  description: The LiDAR and radar fusion, as published
  model: {type: pointfusion, streams: [lidar_pcd, radar_pcd]}
  batch: {people: 8, walks: 8, frames: 30}
  augment:
    cloud: {scale: 1.0, flip: 0.15}

_tiny_points:
  extends: _tiny
  model:
    num_points: 128
    channels: [32]
    centres: [48]
    radii: [0.2]
    neighbours: 8
    out_channels: 32
    height_bins: [1, 4, 16]
    embedding_dim: 32
    softmax_weight: 1.0
    logit_scale: 16
  batch: {people: 8, walks: 4, frames: 6}
  steps: 300

lidargaitpp-tiny:
  extends: _tiny_points
  description: LidarGait++ for CPUs
  model: {type: lidargaitpp, streams: [lidar_pcd]}

lidargaitpp-radar-tiny:
  extends: _tiny_points
  description: LidarGait++ on radar, for CPUs
  # Echoes are few and noisy, so it takes wider neighbourhoods and more frames.
  model:
    type: lidargaitpp
    streams: [radar_pcd]
    centres: [16]
    radii: [0.4]
    neighbours: 16
    height_bins: [1, 2, 4, 8]
    softmax_weight: 0.1
  batch: {frames: 14}
  augment:
    cloud: {flip: 0.5}
  steps: 320

pointfusion-tiny:
  extends: _tiny_points
  description: The LiDAR and radar fusion for CPUs
  model: {type: pointfusion, streams: [lidar_pcd, radar_pcd]}
  steps: 200
