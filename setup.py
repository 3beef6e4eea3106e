from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="skin-tf",
    version="0.1.0",
    description="SkIn: classify long documents by skimming all of them and reading the key passage",
    long_description=(Path(__file__).parent / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression="Apache-2.0",
    python_requires=">=3.11,<3.14",  # TensorFlow 2.20 has no wheels for 3.14.
    packages=find_packages(include=["skin_tf", "skin_tf.*"]),
    package_data={
        "skin_tf": ["py.typed"],
        "skin_tf.data": ["english_cues.ini"],
        "skin_tf.report": ["templates/*"],
        "skin_tf.review": ["schema.sql", "static/*"],
    },
    install_requires=[
        # An export must load in TF Serving, whose releases follow TensorFlow's.
        "tensorflow>=2.20,<2.21",
        "tensorflow-text>=2.20.1,<2.21",
        "tensorboard>=2.20,<2.21",
        "setuptools>=77,<82",  # TensorBoard 2.20 imports pkg_resources, which 82 drops.
        "keras>=3.15.1,<3.16",  # 3.16 breaks `import keras_hub`.
        "keras-hub>=0.32,<0.33",
        "absl-py>=1.4",
        "ai-edge-litert>=2.1",
        "babel>=2.16",
        "defusedxml>=0.7.1",
        "fastapi>=0.168",
        "fastapi-offline>=1.7.7",
        "filelock>=3.15.4",
        "flatbuffers>=24.3.25",
        "huggingface_hub>=1",
        "jinja2>=3.1.6",
        "joblib>=1.4",
        "lxml>=5.3",
        "mammoth>=1.11",  # Earlier ones open the files that a document links to.
        "matplotlib>=3.10",
        "ml_dtypes>=0.5.1",
        "numpy>=2.1",
        "openpyxl>=3.1.5",
        "pandas>=2.2.3",
        "prometheus-client>=0.23",
        "protobuf>=5.28.3",
        "pyarrow>=20",
        # Earlier wheels for macOS export an old protobuf, which aborts TensorFlow 2.20 (tensorflow#98563).
        "pyarrow>=22; sys_platform == 'darwin'",
        "pydantic>=2.9",
        "pypdf>=6.1.3",
        "pyreadstat>=1.3.3",
        "safetensors>=0.6.2",
        "scikit-learn>=1.8",
        "scipy>=1.15",
        "sentencepiece>=0.2.2",  # 0.2.1 exports the same protobuf as pyarrow 21, above.
        "starlette>=1.6",
        "striprtf>=0.0.29",
        "tqdm>=4.66.3",
        "uvicorn>=0.30",
        "xlrd>=2.0.1",
    ],
    extras_require={
        "garden": ["tf-models-official>=2.20,<2.21"],
        "spark": ["pyspark>=4"],
        # For benchmarks against PyTorch. Not beside `dev`: Transformers needs an older tokenizers.
        "peers": ["onnx>=1.20", "onnxruntime>=1.23", "torch>=2.10", "transformers>=5.27"],
        "dev": [
            "build>=1.2",
            "httpx2>=2.18",
            "hypothesis>=6.140",
            "import-linter>=2.6",
            "jax>=0.7",
            "mypy>=2.5",
            "packaging>=24.2",
            "playwright>=1.55",
            "psutil>=6",
            "pytest>=8.4",
            "pytest-xdist>=3.6",
            "ruff>=0.17",
            "selenium>=4.35",
            "threadpoolctl>=3.5",
            "tokenizers>=1",
            "xlwt>=1.3",
        ],
    },
    entry_points={"console_scripts": ["skin-tf = skin_tf.cli:run"]},
)
