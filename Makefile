PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := $(BIN)/python run_classifier.py --demo --output_dir=runs/demo
# The tests' models are too small to share out, so two processes with a thread each are fastest.
# Without cached bytecode, every process that a test starts would compile TensorFlow again.
PYTEST := PYTHONDONTWRITEBYTECODE= TF_NUM_INTRAOP_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --quiet -rsfE --numprocesses=2 --dist=loadgroup
# The tests of pytorch_model.bin need PyTorch. On Linux, a version without +cpu is gigabytes of CUDA.
TORCH := torch==2.13.0$(if $(filter Linux,$(shell uname)),+cpu)

.PHONY: install demo lint torch test test-slow dist

install: $(VENV)/.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else "Needs Python 3.11, 3.12 or 3.13: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

# Without --use-pep517, an older pip fails to build Model Garden's seqeval once `make install` has run.
$(VENV)/.installed-dev: setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --use-pep517 --editable '.[garden,dev]'
	touch $@ $(VENV)/.installed

# BERT-Tiny reads as well as skims here, to keep the download and the wait short.
demo: install
	$(DEMO) --read_encoder=tiny --skim_num_train_epochs=4 --read_threshold=1 --report=runs/demo/report.html
	$(BIN)/python examples/show_evidence.py runs/demo
	$(BIN)/python run_classifier.py --demo --output_dir=runs/demo-form --recipe=quick --frozen_reader=false \
		--fields=smoking,procedures:choices,weight_kg:number,ejection_fraction:number,admitted:date
	$(BIN)/python examples/show_form.py runs/demo-form
	$(BIN)/python -m skin_tf.data.demo runs/demo-notes
	@printf '\n%s\n  %s\n' 'To review the demo corpus in a browser, with this model suggesting labels:' \
		'$(BIN)/python run_classifier.py --stage=review --input=runs/demo-notes/test.csv --output_dir=runs/demo'

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

torch: $(VENV)/.installed-dev
	@$(BIN)/pip show --quiet torch 2>/dev/null || $(BIN)/pip install --quiet --no-compile '$(TORCH)' || \
		echo 'The tests of pytorch_model.bin will be skipped. To run them: $(BIN)/pip install $(TORCH) --index-url https://download.pytorch.org/whl/cpu'

test: $(VENV)/.installed-dev torch
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --no-compile --editable '.[spark]'
	$(PYTEST) -m slow

dist: $(VENV)/.installed-dev
	$(BIN)/python -m build
