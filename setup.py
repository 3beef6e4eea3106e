from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="skin-tf",
    version="0.1.0",
    description="SkIn: classify long documents by skimming all of them and reading the key passage",
    long_description=(Path(__file__).parent / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["skin_tf", "skin_tf.*"]),
    package_data={"skin_tf": ["py.typed"], "skin_tf.report": ["templates/*"]},
    install_requires=[
        # An export must load in TF Serving, whose releases follow TensorFlow's.
        "tensorflow>=2.20,<2.21",
        "tensorflow-text>=2.20,<2.21",
        "tensorboard>=2.20,<2.21",
        "keras>=3.15.1,<3.16",  # 3.16 breaks `import keras_hub`.
        "keras-hub>=0.32,<0.33",
        "absl-py",
        "defusedxml",
        "filelock",
        "huggingface_hub",
        "jinja2",
        "matplotlib",
        "ml_dtypes",
        "numpy",
        "openpyxl",
        "pandas",
        "pyarrow",
        "safetensors",
        "scikit-learn>=1.8",
        "scipy",
        "tqdm",
    ],
    extras_require={
        "garden": ["tf-models-official>=2.20,<2.21"],
        "int8": ["ai-edge-litert"],
        "spark": ["pyspark"],
        "dev": [
            "ai-edge-litert",
            "build",
            "hypothesis",
            "jax",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
        ],
    },
    entry_points={"console_scripts": ["skin-tf = skin_tf.cli:run"]},
)
