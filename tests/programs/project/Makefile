NVCC ?= nvcc
FLAGS = -O2 -std=c++17 -I include -DSIZE=8 -rdc=true -MMD -Xcompiler -fopenmp,-Wall \
	-gencode arch=compute_75,code=sm_75 --generate-code=arch=compute_90,code=[compute_90,sm_90]

program: main.o first.o second.o memory.o libhelp.a
	$(NVCC) -o $@ main.o first.o second.o memory.o -L. -lhelp -lcudart -lm

libhelp.a: help.cu
	$(NVCC) $(FLAGS) -lib $< -o $@

%.o: %.cu
	$(NVCC) $(FLAGS) -dc $<

%.o: %.cpp
	$(NVCC) $(FLAGS) -c $< -o $@

%.o: %.c
	$(NVCC) $(FLAGS) -c $< -o $@
