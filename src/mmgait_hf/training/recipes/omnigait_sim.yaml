omnigait-sim:
  description: Rebuilds the packaged omnigait-sim. It simulates its people as it trains, so it takes no --data
  model:
    type: omnigait-any
    encoders: light
    shared_encoders: [[rgb_sils, ir_sils]]
    default_streams: [rgb_sils]
    crop_width: 48
    downscale: 2
    channels: [24, 48, 40]
    silhouette_channels: [32, 64, 64]
    depths: [1, 1, 1]
    strides: [1, 2, 1]
    strips: [1]
    num_points: 128
    point_channels: [32]
    centres: [32]
    radii: [0.2]
    neighbours: 8
    height_bins: [1, 4, 16]
    joint_channels: [256]
    frame_dim: 256
    embedding_dim: 192
    softmax_weight: 0
    contrastive_weight: 1
    temperature: 0.08
    cross_modal_share: 0.4
    fusions_per_step: 2
  simulation:
    cohorts:
      video:
        streams: [rgb_sils, pose2d, pose3d]
        weight: 3
        pool: 2000
        steps_per_person: 0.7
        frames: 12
        pose3d_frames: 32
        varied_sensors: 0.65
      all:
        streams: [rgb_sils]
        others: [rgb, pose2d, pose3d, heatmap, event, ir, depth, lidar_pcd, lidar_depth, radar_pcd, radar_depth]
        others_per_step: 4
        weight: 2
        pool: 800
        steps_per_person: 1.8
        frames: 6
        pose3d_frames: 24
        varied_sensors: 0.4
  batch:
    people: 48
    walks: 2
    frames: 3
    stream_frames: {rgb_sils: 4, radar_pcd: 4}
  augment:
    image: {flip: 0.5, rotation: 0.3, max_degrees: 5}
    cloud: {flip: 0.5}
  optimizer: {type: muon, lr: 0.003, weight_decay: 0.05}
  schedule: {type: trapezoid, warmup_steps: 50, decay_share: 0.45}
  steps: 6700
  log_every: 50
  save_every: 250

_light_fine_tuning:
  model: {softmax_weight: 1}
  batch:
    people: 24
    walks: 4
    frames: 6
    stream_frames: {pose2d: 16, pose3d: 32}
    ordered: true
    slack: 0
    shared_draws: false
    missing_streams: mask
  augment:
    image: {flip: 0.5}
    cloud: {flip: 0.5}
