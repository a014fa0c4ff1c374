PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
ROS2 := .venv/ros2

.PHONY: demo ros2 test lint bench lock

demo: $(READY)  ## Learn and certify the surveillance mission
	$(BIN)/amarl run src/amarl/examples/surveillance.toml

test: $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks

ros2: $(ROS2)/.ready  ## Set up third-party wheels of ROS 2, without which its tests are skipped

lock:  ## Pin the development environment again; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --group dev pyproject.toml -o requirements.lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "amarl needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# An environment of their own, as they need lark-parser, which overwrites lark.
$(ROS2)/.ready:
	$(PYTHON) -m venv $(ROS2)
	$(ROS2)/bin/pip install --quiet --no-compile 'ros-rclpy[fastrtps]==9.1.2' ros-nav-msgs==5.5.1 ros-test-msgs==2.3.0
	touch $@
