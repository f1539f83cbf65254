module.wasm: operator.c
	clang --target=wasm32 -std=c2x -O2 -Wall -Wextra -Werror -ffreestanding -nostdlib -Wl,--no-entry -o $@ $<
