# Each target makes the environment that it needs, from the versions pinned in requirements/.
PYTHON ?= python3
SIM := .venv/sim
DEV := .venv/dev
ARGS ?=
IN_PARALLEL := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(DEV)/bin/pytest -n auto --maxprocesses 4

# The environments bring their own ROS, which a sourced installation would shadow.
unexport PYTHONPATH AMENT_PREFIX_PATH LD_LIBRARY_PATH RMW_IMPLEMENTATION _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: sim test test-long lint bench clean

sim: $(SIM)/ready
	$(SIM)/bin/legbridge sim $(or $(ARGS),--duration 15 --command 0.5 0 0)

# The tests over DDS run in real time, so they get the machine to themselves.
test: $(DEV)/ready
	$(IN_PARALLEL) --dist loadfile -m "not long and not dds" $(ARGS)
	$(DEV)/bin/pytest -m "not long and dds" $(ARGS)

test-long: $(DEV)/ready
	$(IN_PARALLEL) -m "long and not dds" $(ARGS)
	$(DEV)/bin/pytest -m "long and dds" $(ARGS)

lint: $(DEV)/ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

bench: $(DEV)/ready
	$(DEV)/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info

$(SIM)/ready: EXTRAS = ros,sim,view
$(DEV)/ready: EXTRAS = ros,sim,view,train,gpu,dev
.venv/%/ready: setup.py requirements/pins.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --prefer-binary --constraint requirements/pins.txt --editable '.[$(EXTRAS)]'
	touch $@
