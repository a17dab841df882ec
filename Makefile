# make           the library and the command, in build/
# make demo      classify the bundled pictures
# make test      the C and Python tests
# make lint      the order of the layers, clang-format, clang-tidy, ruff and mypy
# make sanitize  the C tests under AddressSanitizer and UBSan
# make fuzz      fuzz the readers in FUZZ_TARGETS, for FUZZ_SECONDS of processor time each
# make wheel     a wheel that carries the libraries it needs, in dist/
# make test-arm  the NEON kernels' tests, cross-compiled and run under qemu-user
# make bench     export the models, then time heft against ONNX Runtime and OpenVINO,
#                tuned against untuned, the executors, placement, folders of pictures,
#                start-up, language models, other projects' programs, quantised models and
#                lower precision
# make shipped   tune the models, and add the results to the shipped measurements
# make gpu-bundle
#                gather the checks of a GPU into build/gpu-bundle, for another machine
# make docs      rewrite the pages that come from the operator and option tables
# make clean     remove the builds; environments and exported models stay
#
# Each installs the packages that it lacks.

PYTHON ?= python3
VENV ?= .venv
EXPORT_ENV ?= .venv-export
DNNL3 ?= .cache/onednn3
CUDA ?= .cache/cuda
ORT = .cache/onnxruntime
REQUIRE_CUDA ?= OFF
ZOO ?= .cache/zoo
JOBS ?= 2
CMAKE_FLAGS ?=
BENCH_FLAGS ?=
TUNING_FLAGS ?=
FUZZ_TARGETS ?= model npy picture plan costs settings rows rules
FUZZ_SECONDS ?= 600

BUILD_PACKAGES = build-essential cmake ninja-build pkg-config libnanopb-dev nanopb \
	protobuf-compiler libjansson-dev libxxhash-dev libhwloc-dev libsqlite3-dev libjpeg-dev \
	libpng-dev libexif-dev libpcre2-dev opencl-c-headers
TEST_PACKAGES = $(BUILD_PACKAGES) espeak-ng libcmocka-dev libdnnl-dev python3-dev python3-venv \
	libdlpack-dev ocl-icd-libopencl1 pocl-opencl-icd libclblast-dev chromium
WHEEL_PACKAGES = $(BUILD_PACKAGES) python3-dev python3-venv libdlpack-dev libdnnl-dev libclblast-dev
ARM_PACKAGES = $(BUILD_PACKAGES) gcc-aarch64-linux-gnu qemu-user
ARM_LIBRARIES = libc6-dev $(filter lib%-dev,$(BUILD_PACKAGES)) libcmocka-dev
LINT_PACKAGES = clang-format clang-tidy
FUZZ_PACKAGES = clang libclang-rt-dev llvm

# Debian has only oneDNN 2. Where micromamba can install version 3, the tests cover that as well.
DNNL3_FLAG = $$([ ! -d $(DNNL3)/include ] || echo -DHEFT_DNNL3_ROOT=$(abspath $(DNNL3)))
# Where no CUDA toolkit is installed, the tests use the few parts of one that are put in $(CUDA).
WITH_CUDA = env $$([ ! -d $(CUDA)/include ] || echo CUDA_HOME=$(abspath $(CUDA)))
# Tests check the invariants. What users run, and what is timed, does not.
ASSERTIONS = ON
all demo bench shipped gpu-bundle: ASSERTIONS = OFF
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DHEFT_ASSERTIONS=$(ASSERTIONS) $(DNNL3_FLAG) \
	$(CMAKE_FLAGS)
CONFIGURE_TESTS = $(WITH_CUDA) $(CONFIGURE) -DHEFT_BUILD_TESTS=ON -DHEFT_REQUIRE_CUDA=$(REQUIRE_CUDA)
CTEST = $(WITH_CUDA) ctest --parallel $(JOBS) --output-on-failure --no-tests=error
RUN_PYTHON = $(WITH_CUDA) PYTHONPATH=$(abspath build/python) $(VENV)/bin/python
C_FILES = $(shell find $(wildcard bench bindings cli examples include scripts src tests) \
	-name '*.[ch]' -o -name '*.cpp')

# ONNX Runtime sends no reports of its use.
export ORT_DISABLE_TELEMETRY = 1

# Of the modules that pip installs few are imported, and each is compiled when it first is.
unexport PYTHONDONTWRITEBYTECODE
PIP_INSTALL = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile

.PHONY: all demo test lint sanitize fuzz wheel test-arm bench shipped zoo gpu-bundle docs clean \
	everything test-packages ci-packages python-packages
.NOTPARALLEL: # Ninja uses every core, and the targets share build/

all:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE) -B build -DHEFT_BUILD_TESTS=OFF -DHEFT_BUILD_PYTHON=OFF
	cmake --build build

demo: all
	build/heft run examples/demo/model.onnx examples/demo/pictures/*.png --top 1

test: everything $(VENV)/wheel.installed $(VENV)/test-models.installed $(VENV)/ray.installed
	$(CTEST) --test-dir build
	$(RUN_PYTHON) -m pytest tests/python --numprocesses $(JOBS) --dist loadfile

lint: everything $(VENV)/lint.installed
	@scripts/install-packages $(LINT_PACKAGES)
	$(VENV)/bin/python scripts/check_layout.py
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	@echo clang-format --dry-run --Werror && clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/python scripts/tidy.py build

# test_nvrtc spends its time in NVIDIA's compiler, which no sanitizer sees into.
sanitize: test-packages
	$(CONFIGURE_TESTS) -B build-sanitize -DHEFT_SANITIZE=ON -DHEFT_BUILD_PYTHON=OFF \
		-DHEFT_POCL_CACHE=$(abspath build/pocl)
	cmake --build build-sanitize
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 $(CTEST) --test-dir build-sanitize \
		--exclude-regex test_nvrtc

fuzz: everything
	@scripts/install-packages $(FUZZ_PACKAGES)
	$(CONFIGURE) -B build-fuzz -DCMAKE_C_COMPILER=clang -DHEFT_FUZZ=ON \
		-DHEFT_CUDA=OFF -DHEFT_OPENCL=OFF -DHEFT_DNNL=OFF
	cmake --build build-fuzz --target $(addprefix fuzz_,$(FUZZ_TARGETS))
	$(WITH_CUDA) PYTHONPATH=$(abspath build/python):tests/python/support \
		$(VENV)/bin/python tests/fuzz/seeds.py build-fuzz $(FUZZ_TARGETS)
	$(VENV)/bin/python tests/fuzz/run.py build-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

wheel:
	@scripts/install-packages $(WHEEL_PACKAGES)
	@scripts/install-cuda $(abspath $(CUDA)) || echo "The wheel will not support CUDA" >&2
	rm -f build-wheel/*.whl
	$(PYTHON) -m venv build-wheel/venv
	build-wheel/venv/bin/pip install --quiet --disable-pip-version-check -r requirements/wheel.txt
	$(WITH_CUDA) build-wheel/venv/bin/pip wheel --disable-pip-version-check --no-deps \
		--no-build-isolation --config-settings build-dir=build-wheel -w build-wheel .
	build-wheel/venv/bin/python scripts/bundle_wheel.py build-wheel/*.whl dist

# The build type None optimises only what tests/c/emulated.cmake names.
test-arm:
	@scripts/install-packages $(ARM_PACKAGES)
	@scripts/install-sysroot .cache/sysroot-arm64 arm64 $(ARM_LIBRARIES)
	$(CONFIGURE) -B build-arm --toolchain cmake/aarch64-linux-gnu.cmake -DCMAKE_BUILD_TYPE=None \
		-DHEFT_BUILD_TESTS=ON -DHEFT_WERROR=ON -DHEFT_DNNL=OFF --no-warn-unused-cli
	cmake --build build-arm --target emulated_tests
	$(CTEST) --test-dir build-arm --label-regex emulated

bench: everything zoo $(VENV)/test-models.installed
	$(RUN_PYTHON) -m bench.suites.compare $(ZOO) --chart build/speed.svg $(BENCH_FLAGS)
	$(RUN_PYTHON) -m bench.suites.compare $(ZOO) --models zoo --threads 1 --rounds 3
	$(RUN_PYTHON) -m bench.suites.compare $(ZOO)/batch8 --batch 8 --rounds 3
	$(RUN_PYTHON) -m bench.suites.operators
	$(RUN_PYTHON) -m bench.suites.applications $(ZOO)/applications
	$(RUN_PYTHON) -m bench.suites.language $(ZOO)/language
	$(RUN_PYTHON) -m bench.suites.encoder_decoder $(ZOO)/language
	$(RUN_PYTHON) -m bench.suites.clients $(ZOO)/language \
		$(addprefix --silero=,$(wildcard $(HEFT_TEST_DATA)/models/silero_vad.onnx))
	$(RUN_PYTHON) -m bench.suites.tuning $(ZOO) $(TUNING_FLAGS)
	$(RUN_PYTHON) -m bench.suites.startup $(ZOO)
	[ ! -x build/bench/ceiling ] || $(RUN_PYTHON) -m bench.suites.ceiling build/bench/ceiling
	$(RUN_PYTHON) -m bench.suites.quantized $(ZOO)
	$(RUN_PYTHON) -m bench.suites.precision $(ZOO) --chart build/tolerance.svg
	$(RUN_PYTHON) -m bench.suites.executors $(ZOO)
	$(RUN_PYTHON) -m bench.suites.placement $(ZOO)
	$(RUN_PYTHON) -m bench.suites.scaling
	$(RUN_PYTHON) -m bench.suites.prediction $(ZOO)
	$(RUN_PYTHON) -m bench.suites.pictures $(ZOO) $(EXPORT_ENV)/bin/python

shipped: everything zoo
	rm -f build/shipped.db
	$(RUN_PYTHON) -m bench.suites.tuning $(ZOO) --store build/shipped.db $(TUNING_FLAGS)
	build/heft cache export --cache build/shipped.db | $(VENV)/bin/python scripts/update_shipped.py

zoo: $(VENV)/test.installed $(VENV)/bench.installed $(EXPORT_ENV)/builder.ready
	$(EXPORT_ENV)/bin/python -m bench.models.export_zoo $(ZOO)
	$(EXPORT_ENV)/bin/python -m bench.models.export_zoo $(ZOO)/batch8 --batch 8
	$(EXPORT_ENV)/bin/python -m bench.models.export_distilgpt2 $(ZOO)/distilgpt2
	$(EXPORT_ENV)/bin/python -m bench.models.export_resnet50 $(ZOO)/trained_resnet50
	$(VENV)/bin/python -m bench.models.download_minilm $(ZOO)/xenova_minilm
	$(VENV)/bin/python -m bench.models.quantize $(ZOO)
	$(EXPORT_ENV)/bin/python -m bench.models.export_applications $(ZOO)/applications
	$(VENV)/bin/python -m bench.models.download_speech $(ZOO)/applications
	$(VENV)/bin/python -m bench.models.tabular $(ZOO)/applications
	$(EXPORT_ENV)/bin/python -m bench.models.export_language $(ZOO)/language
	LD_LIBRARY_PATH=$(abspath $(EXPORT_ENV))/lib \
		$(EXPORT_ENV)/builder/bin/python -m bench.models.build_language $(ZOO)/language
	$(VENV)/bin/python -m bench.models.quantize_language $(ZOO)/language

gpu-bundle: test-packages $(EXPORT_ENV)/export.ready
	$(CONFIGURE) -B build -DHEFT_BUILD_TESTS=ON -DHEFT_BUILD_PYTHON=OFF
	$(EXPORT_ENV)/bin/python scripts/gpu_bundle.py build

docs: everything
	build/scripts/print_reference operators >docs/operators.md
	build/scripts/print_reference options >docs/options.md

clean:
	rm -rf build build-wheel dist build-sanitize build-fuzz build-arm

everything: test-packages $(VENV)/test.installed
	$(CONFIGURE_TESTS) -B build -DHEFT_BUILD_PYTHON=ON \
		-DPython3_EXECUTABLE=$(abspath $(VENV))/bin/python -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	cmake --build build

# These two let .ci/run install ahead, so that its stages can overlap.
ci-packages: test-packages $(VENV)/pyvenv.cfg
	@scripts/install-packages $(LINT_PACKAGES) $(ARM_PACKAGES)

python-packages: $(patsubst %,$(VENV)/%.installed,test wheel test-models ray lint)

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)
	@[ -d $(DNNL3)/include ] || ! command -v micromamba >/dev/null || \
		micromamba create -qy -p $(abspath $(DNNL3)) -c conda-forge 'onednn=3.*=omp*' || \
		echo "oneDNN 3 could not be installed, so its module will not be tested" >&2
	@[ -d $(ORT)/include ] || ! command -v micromamba >/dev/null || \
		micromamba create -qy -p $(abspath $(ORT)) -c conda-forge 'onnxruntime-cpp=1.24.2=*cpu*' || \
		echo "ONNX Runtime's headers could not be installed, so some tests will be skipped" >&2
	@scripts/install-cuda $(abspath $(CUDA)) || \
		echo "CUDA's headers could not be installed, so CUDA will not be tested" >&2

$(VENV)/pyvenv.cfg: | test-packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "This needs Python 3.11 or later: name one, as in PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/test-models.installed: PIP_FLAGS = --no-deps --ignore-requires-python
$(VENV)/%.installed: requirements/%.txt | $(VENV)/pyvenv.cfg
	@echo "Installing $< into $(VENV)"
	@$(PIP_INSTALL) $(PIP_FLAGS) -r $<
	@touch $@

$(EXPORT_ENV)/export.ready: requirements/export.txt
	@PYTHON=$(PYTHON) scripts/create-export-env $(EXPORT_ENV)
	@touch $@

$(EXPORT_ENV)/builder.ready: requirements/builder.txt $(EXPORT_ENV)/export.ready
	$(EXPORT_ENV)/bin/python -m venv --system-site-packages $(EXPORT_ENV)/builder
	$(EXPORT_ENV)/builder/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
