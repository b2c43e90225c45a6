// Launches a kernel whose structure holds a word that points into a block. The argument says how
// the word got there: each function below is one case.
#include "../hooks/driver.h"

typedef struct {
    CUdeviceptr first, second, third;
} View;

static CUfunction axpy;
static CUdeviceptr data;

static void run(View view) {
    unsigned count = 1;
    CHECK(cuLaunchKernel(axpy, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&count, &data, &view}, NULL));
}

static void run_often(View view) {
    for (int i = 0; i < 4; i++)
        run(view);
}

// Returns the address of a block that was used and freed, and that the kernel has been given since.
static CUdeviceptr dangling(void) {
    CUdeviceptr old = new_block(256 * MIB);
    run((View){.second = old});
    CHECK(cuMemFree(old));
    run((View){.second = old});
    return old;
}

// The block is unused in these.

void left_over(void) {
    CUdeviceptr old = dangling();
    EXPECT(old, new_block(256 * MIB));
    run_often((View){.second = old});
}

void older_than_the_memory(void) {
    CUdeviceptr later = data + 64 * MIB;
    run((View){.second = later});
    REQUIRE(later - new_block(256 * MIB) < 256 * MIB);
    run_often((View){.second = later});
}

void half_an_address_beside_a_count(void) {
    CUdeviceptr block = new_block(4100 * MIB);
    run_often((View){.second = ((block >> 32) + 1) << 32 | 3});
}

void padding_that_changes(void) {
    CUdeviceptr block = new_block(256 * MIB);
    run((View){.second = 0x31323132});
    for (int i = 0; i < 4; i++)
        run((View){.second = block + 0x323130 + i});
}

// And it is used in these.

void steady_loop(void) {
    CUdeviceptr warm_up = new_block(256 * MIB);
    run((View){.second = warm_up});
    CHECK(cuMemFree(warm_up));
    for (int i = 0; i < 8; i++) {
        CUdeviceptr block = new_block(256 * MIB);
        EXPECT(warm_up, block);
        run((View){.second = block});
        CHECK(cuMemFree(block));
    }
}

void loop_that_launches_between_blocks(void) {
    for (volatile int i = 0; i < 8; i++)
        dangling();
}

void passed_beside_a_stale_copy(void) {
    CUdeviceptr old = dangling();
    run_often((View){new_block(256 * MIB), old});
}

void written_first(void) {
    CUdeviceptr old = dangling();
    CHECK(cuMemsetD8(new_block(256 * MIB), 0, MIB));
    CHECK(cuMemFree(new_block(MIB)));
    run_often((View){.second = old});
}

void odd_offset(void) {
    run((View){.second = data});
    run_often((View){.second = new_block(256 * MIB) + MIB + 1});
}

void odd_offset_where_a_null_was(void) {
    run((View){0});
    run_often((View){.second = new_block(256 * MIB) + MIB + 1});
}

#define CASE(name)                                                                                 \
    if (!strcmp(argv[1], #name)) name()

int main(int argc, char **argv) {
    use_device(0);
    axpy = kernel_from(PTX, "axpy");
    data = new_block(MIB);
    CASE(left_over);
    CASE(older_than_the_memory);
    CASE(half_an_address_beside_a_count);
    CASE(padding_that_changes);
    CASE(steady_loop);
    CASE(loop_that_launches_between_blocks);
    CASE(passed_beside_a_stale_copy);
    CASE(written_first);
    CASE(odd_offset);
    CASE(odd_offset_where_a_null_was);
}
