"""One reader a format. Each `read(file, columns, options)` lazily yields the rows' wanted cells."""
