import torch

from mmgait_hf.ops.warp import warp_clips, warp_clips_plainly


def test_the_kernel_equals_grid_sample():
    torch.manual_seed(0)
    clips, rows = torch.randint(256, (4, 5, 3, 20, 14), dtype=torch.uint8), torch.tensor([3, 1])
    matrices = torch.tensor(
        [[[0.9, 0.2, -3], [-0.1, 1.1, 2], [0.004, -0.002, 1]], [[1, 0, 0.5], [0, 1, -0.25], [0, 0, 1]]]
    )
    fast, plain, fill = clips.clone(), clips.clone(), torch.tensor([124.0, 116.0, 104.0])
    warp_clips(fast, rows, matrices, fill)
    warp_clips_plainly(plain, rows, matrices, fill)
    assert (fast.int() - plain.int()).abs().max() <= 1
    assert torch.equal(fast[[0, 2]], clips[[0, 2]])
    assert not torch.equal(fast[1], clips[1])
