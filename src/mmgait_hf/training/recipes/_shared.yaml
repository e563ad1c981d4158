# Parts that recipes extend. Later entries in an `extends` list win.

# The three faults of the reference that shaped the published figures. `_corrected` undoes them.
# A user's file gets them only by naming `_published` itself.
_published:
  model: {keep_joint_order: true}
  batch: {missing_streams: drop, shared_draws: false}
  augment:
    image: {rotate_as_published: true}

_benchmark:
  extends: _published
  eval_every: 10000

_corrected:
  model: {keep_joint_order: false}
  batch: {missing_streams: borrow, shared_draws: true}
  augment:
    image: {rotate_as_published: false}

_sgd:
  optimizer: {type: sgd, lr: 0.1, momentum: 0.9, weight_decay: 0.0005}
  schedule: {type: steps, milestones: [20000, 40000, 50000]}
  steps: 60000

_images:
  extends: [_benchmark, _sgd]
  batch: {people: 8, walks: 16, frames: 30}
  augment:
    image: {perspective: 0.2, flip: 0.2, rotation: 0.2}

# What `--init-from` without `--recipe` puts over the family's recipe.
_fine_tuning:
  batch: {allow_fewer_people: true}
  optimizer: {type: adamw, lr: 0.0005, weight_decay: 0.01}
  schedule: {type: one_cycle, warmup_share: 0.1}
  steps: 200
  log_every: 20
  save_every: 200
  eval_every: 0

# A minute or two on a CPU.
_tiny:
  optimizer: {type: adamw, lr: 0.01, weight_decay: 0.01}
  schedule: {type: one_cycle, warmup_share: 0.15}
  log_every: 20
  save_every: 200
