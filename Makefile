PYTHON ?= python3
UV_VERSION := 0.13.15

BIN := .venv/bin
# uv goes in an environment of its own when the machine has none.
UV := $(or $(shell command -v uv),.tools/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --compile-bytecode
COMPILE := $(BIN)/python -m compileall -q engine tui
PINS := pyproject.toml constraints.txt
CHECK_INSTALL := $(PYTHON) scripts/check_install.py --uv $(UV)

# uv's --torch-backend, such as cu128 or cpu. .venv remembers it.
TORCH_BACKEND ?= $(shell cat .venv/torch-backend 2>/dev/null)
ifeq ($(TORCH_BACKEND),)
INSTALL += -c constraints.txt
else
OTHER_PINS := .venv/constraints-$(TORCH_BACKEND).txt
INSTALL += -c $(OTHER_PINS) --torch-backend=$(TORCH_BACKEND) \
	--reinstall-package torch --reinstall-package torchvision
PINS += $(OTHER_PINS)
endif

.PHONY: demo tui install test lint test-slow test-null-gpu test-gpu check-wheel check-installs \
	reference screenshots pins

demo: .venv/.installed
	$(BIN)/benchtui --run presets/quickstart.toml

tui: .venv/.installed
	$(BIN)/benchtui

install: .venv/.installed

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/.installed-extras
	$(BIN)/pytest -n 2 --dist loadfile -m slow

test-null-gpu: .venv/.installed-extras
	PYTHONPATH=tests $(BIN)/python -m doubles.null_gpu $(BIN)/pytest -n 2 -m 'gpu or null_gpu'

# A PYTHON that is given is used as it is, with its own torch and no network.
ifeq ($(origin PYTHON),command line)
test-gpu:
	$(PYTHON) scripts/test_gpu.py
else
test-gpu: .venv/.installed-extras
	$(BIN)/python scripts/test_gpu.py
endif

check-wheel: | $(UV)
	$(CHECK_INSTALL)

# Each of these may download several GB.
check-installs: | $(UV)
	$(CHECK_INSTALL) --pip --unpinned
	$(CHECK_INSTALL) --pip --unpinned --git
	$(CHECK_INSTALL) --unpinned --sweep --tensorflow
	$(CHECK_INSTALL) --unpinned --sweep --git 'torch==2.13.*'

reference: .venv/.installed
	$(BIN)/python docs/make_reference.py

screenshots: .venv/.installed-extras
	$(BIN)/python screenshots/capture.py

pins: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate pyproject.toml -o constraints.txt

.venv/.installed: $(PINS) | $(BIN)/python $(UV)
	@echo "Installing benchtui and PyTorch into .venv. The first time takes a few minutes."
	$(INSTALL) -e .
	$(COMPILE)
	touch $@

.venv/.installed-extras: $(PINS) | $(BIN)/python $(UV)
	@echo "Installing benchtui, its extras and the test tools into .venv."
	$(INSTALL) -e '.[tensorflow,slurm,onnx,openvino,quantization,lora,dev]'
	$(COMPILE)
	touch $@ .venv/.installed

# The pinned torch is built for CUDA 13 alone, and the pins of its libraries go with it.
.venv/constraints-%.txt: constraints.txt | $(BIN)/python
	rm -f .venv/constraints-*.txt
	awk '/^nvidia-ml-py/ || !/^(torch|torchvision|triton|cuda-.*|nvidia-.*)==/' $< > $@
	echo $* > .venv/torch-backend

# With pip, or the one that a hint names would install into another Python.
$(BIN)/python: | $(UV)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "benchtui needs Python 3.11 or later. Name one: make PYTHON=python3.12"; exit 1; }
	$(UV) venv --quiet --seed --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv

# Debian's Python has pip or venv only when their packages are installed, so either will do.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv==$(UV_VERSION) || \
		{ $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv==$(UV_VERSION); } || \
		{ echo "Cannot fetch uv. Install uv, or Python's pip or venv (python3-venv)."; exit 1; }
