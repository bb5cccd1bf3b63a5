"""Many robots stepped at once, behind one interface: mjbatch on CPUs, MuJoCo Warp on GPUs."""
