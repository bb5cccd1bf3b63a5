"""The learned estimator in torch: its structure, its training in simulation, and its calibration to one robot."""
