"""Many robots stepped at once, by MuJoCo on CPUs and by MuJoCo Warp on GPUs."""
