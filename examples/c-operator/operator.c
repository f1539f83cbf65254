// An operator in C, with no library. The structs are the types of sdk/wit/operator.wit, as the
// component model lays them out in memory. For more than this, let `wit-bindgen c` write them.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define OPERATOR "isotherm:bundle/operator@1.0.0#"

typedef struct {
    void *items;
    size_t length;
} List;

typedef struct {
    List name;
    uint8_t type;
    double number;
} Parameter;

typedef struct {
    bool is_error;
    List message;
} Result;

typedef struct {
    List names, sensor, quantity, time, value;
    bool has_wake;
    int64_t wake;
} Outcome;

static double ceiling;

// The host puts each call's arguments here.
static _Alignas(8) uint8_t arena[1 << 20];
static size_t used;

EXPORT("cabi_realloc")
void *allocate(void *old, size_t old_size, size_t align, size_t size) {
    size_t start = (used + align - 1) / align * align;
    if (old != NULL || old_size != 0 || size > sizeof arena - start) {
        __builtin_trap();
    }
    used = start + size;
    return arena + start;
}

// bundle.yaml declares one parameter, with a default, so it is always there.
EXPORT(OPERATOR "start")
const Result *start(const Parameter *parameters, size_t count) {
    static const Result ok;
    if (count == 1) {
        ceiling = parameters[0].number;
    }
    used = 0;
    return &ok;
}

// Each column comes as a pointer and a length, and goes back as it is but for the values.
EXPORT(OPERATOR "process")
const Outcome *process([[maybe_unused]] int64_t now, void *names, size_t name_count, void *sensor,
                       size_t sensors, void *quantity, size_t quantities, void *time, size_t times,
                       double *value, size_t rows) {
    static Outcome outcome;
    for (size_t row = 0; row < rows; row++) {
        value[row] = value[row] > ceiling ? ceiling : value[row];
    }
    outcome.names = (List){names, name_count};
    outcome.sensor = (List){sensor, sensors};
    outcome.quantity = (List){quantity, quantities};
    outcome.time = (List){time, times};
    outcome.value = (List){value, rows};
    // The host reads the answer before it writes to the arena again.
    used = 0;
    return &outcome;
}

// It learns nothing, so it has nothing to hand over.
EXPORT(OPERATOR "snapshot")
const List *snapshot(void) {
    static const List empty = {arena, 0};
    return &empty;
}

EXPORT(OPERATOR "restore")
const Result *restore([[maybe_unused]] void *bytes, [[maybe_unused]] size_t length) {
    static const Result ok;
    used = 0;
    return &ok;
}
