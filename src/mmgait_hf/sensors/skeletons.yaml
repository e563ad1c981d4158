# Each skeleton's joints, in the order of its files. Left and right are the person's own.
# `count` is given where face and hand points follow the named joints.
skeletons:
  coco17:
    joints: &coco17
      [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
       left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle]
  h36m17:
    joints:
      [pelvis, right_hip, right_knee, right_ankle, left_hip, left_knee, left_ankle, spine, neck, head_base, head,
       left_shoulder, left_elbow, left_wrist, right_shoulder, right_elbow, right_wrist]
  openpose18:
    joints:
      [nose, neck, right_shoulder, right_elbow, right_wrist, left_shoulder, left_elbow, left_wrist, right_hip,
       right_knee, right_ankle, left_hip, left_knee, left_ankle, right_eye, left_eye, right_ear, left_ear]
  openpose25:
    joints:
      [nose, neck, right_shoulder, right_elbow, right_wrist, left_shoulder, left_elbow, left_wrist, pelvis, right_hip,
       right_knee, right_ankle, left_hip, left_knee, left_ankle, right_eye, left_eye, right_ear, left_ear,
       left_big_toe, left_small_toe, left_heel, right_big_toe, right_small_toe, right_heel]
  mediapipe33:
    joints:
      [nose, left_eye_inner, left_eye, left_eye_outer, right_eye_inner, right_eye, right_eye_outer, left_ear,
       right_ear, mouth_left, mouth_right, left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist,
       right_wrist, left_pinky, right_pinky, left_index, right_index, left_thumb, right_thumb, left_hip, right_hip,
       left_knee, right_knee, left_ankle, right_ankle, left_heel, right_heel, left_foot_index, right_foot_index]
  halpe26:
    joints: &halpe26
      [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
       left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle, head, neck,
       pelvis, left_big_toe, right_big_toe, left_small_toe, right_small_toe, left_heel, right_heel]
  halpe136:
    joints: *halpe26
    count: 136
  wholebody133:
    joints: *coco17
    count: 133
  kinect20: # Kinect for Xbox 360 and for Windows, SDK 1
    joints:
      [pelvis, spine, neck, head, left_shoulder, left_elbow, left_wrist, left_hand, right_shoulder, right_elbow,
       right_wrist, right_hand, left_hip, left_knee, left_ankle, left_foot, right_hip, right_knee, right_ankle,
       right_foot]
  kinect25: # Kinect v2 and NTU RGB+D. Its Neck is `head_base`, and its SpineShoulder is `neck`.
    joints:
      [pelvis, spine, head_base, head, left_shoulder, left_elbow, left_wrist, left_hand, right_shoulder, right_elbow,
       right_wrist, right_hand, left_hip, left_knee, left_ankle, left_foot, right_hip, right_knee, right_ankle,
       right_foot, neck, left_hand_tip, left_thumb, right_hand_tip, right_thumb]
  kinect32: # Azure Kinect
    joints:
      [pelvis, spine, spine_chest, neck, left_clavicle, left_shoulder, left_elbow, left_wrist, left_hand,
       left_hand_tip, left_thumb, right_clavicle, right_shoulder, right_elbow, right_wrist, right_hand, right_hand_tip,
       right_thumb, left_hip, left_knee, left_ankle, left_foot, right_hip, right_knee, right_ankle, right_foot, head,
       nose, left_eye, left_ear, right_eye, right_ear]

# A joint that a skeleton lacks is a weighted sum of others. The first rule that can be applied comes first.
rules:
  - left_ankle: {left_foot: 1} # Human3.6M's files call the ankle a foot, and the wrist a hand
  - right_ankle: {right_foot: 1}
  - left_wrist: {left_hand: 1}
  - right_wrist: {right_hand: 1}
  - pelvis: {left_hip: 0.5, right_hip: 0.5}
  - neck: {left_shoulder: 0.5, right_shoulder: 0.5}
  - spine: {pelvis: 0.5, neck: 0.5}
  - head_base: {nose: 1}
  - head: {left_eye: 0.5, right_eye: 0.5}
  - head: {left_ear: 0.5, right_ear: 0.5}
  - head: {head_base: 1}
  - head_base: {neck: 0.5, head: 0.5}
  - nose: {head_base: 1}
  - left_eye: {head: 1}
  - right_eye: {head: 1}
  - left_ear: {head: 1}
  - right_ear: {head: 1}
  - head: {neck: 1.4, pelvis: -0.4} # marker sets without a head

# Other names of a joint. Case, punctuation and the place of "left", "L" or "right", "R" never matter.
synonyms:
  pelvis: [root, hip, hips, mid_hip, hip_center, hip_centre, center_hip, spine_base]
  spine: [spine_mid, mid_spine, spine_navel, torso]
  neck: [neck_base]
  thorax: [shoulder_center, shoulder_centre, center_shoulder, spine_shoulder]
  head: [head_top, top_head]
