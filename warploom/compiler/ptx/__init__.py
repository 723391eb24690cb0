"""PTX, NVIDIA's virtual instruction set: its syntax tree, and a parser that builds one."""
