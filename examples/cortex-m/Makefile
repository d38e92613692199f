# Quantizes a model, compiles it for a Cortex-M, and checks it under QEMU. See docs/targets.md.
#   make run CPU=cortex-m7 FLOAT_ABI=hard MODEL=net.onnx PROFILE=net.yaml

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
CPU = cortex-m4
FLOAT_ABI = soft
MODEL = $(HERE)stripes.ingot
OUT = out/$(basename $(notdir $(MODEL)))-$(CPU)-$(FLOAT_ABI)
PROFILE = $(OUT)/profile.yaml

BOARD_cortex-m0 = microbit -global nrf51-soc.flash-size=524288 -global nrf51-soc.sram-size=262144
BOARD_cortex-m3 = mps2-an385
BOARD_cortex-m4 = mps2-an386
BOARD_cortex-m7 = mps2-an500
BOARD_cortex-m33 = mps2-an505
BOARD_cortex-m55 = mps3-an547
FLASH = $(if $(filter cortex-m33,$(CPU)),0x10000000,0)
RAM = $(if $(filter cortex-m33,$(CPU)),0x38000000,0x20000000)

$(OUT)/net.elf: $(OUT)/net.o $(HERE)startup.c $(HERE)memory.ld
	arm-none-eabi-gcc -mcpu=$(CPU) -mfloat-abi=$(FLOAT_ABI) -Os -Wall -nostartfiles \
	  --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections,-z,noexecstack \
	  -Wl,--defsym=flash_start=$(FLASH),--defsym=ram_start=$(RAM) -T $(HERE)memory.ld \
	  $(HERE)startup.c $(OUT)/main.c $< -o $@

# With -bundle-api=static, main.c holds the weights, and so they stay in flash.
$(OUT)/net.o: $(MODEL) $(PROFILE)
	model-compiler -model=$(MODEL) -load-profile=$(PROFILE) -emit-bundle=$(OUT) -network-name=net \
	  -target=arm -mcpu=$(CPU) -float-abi=$(FLOAT_ABI) -bundle-api=static -emit-main

# The samples for stripes.ingot: stripes of -1 and 1, along the columns and along the rows.
$(OUT)/profile.yaml: $(MODEL)
	mkdir -p $(OUT)/samples
	seq 0 1023 | awk '{ print int($$1 / 4) % 2 * 2 - 1 }' > $(OUT)/samples/vertical.txt
	seq 0 1023 | awk '{ print int($$1 / 128) % 2 * 2 - 1 }' > $(OUT)/samples/horizontal.txt
	model-profiler -model=$(MODEL) -input-dataset=image,rawtxt,dir,$(OUT)/samples -dump-profile=$@

.PHONY: run
run: $(OUT)/net.elf
	cd $(OUT) && qemu-system-arm -machine $(BOARD_$(CPU)) -display none -serial none -monitor none \
	  -semihosting -kernel net.elf
