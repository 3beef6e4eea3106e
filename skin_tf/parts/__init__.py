"""What a part is, and the corpus that it learns from. The parts are in `lexical/` and `models/`."""
