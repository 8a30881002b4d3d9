/* Keeps the buffers of kin_after in two heaps: those that wait for their time, and those that are due. */
#include "commands/delays.h"

#include "kin/unstable/delayed.h"
#include "storage/ageing.h"

#include <math.h>

int kin_delays_compare(const void *left, const void *right) {
    const kin_delay *a = &(*(kin_command_buffer *const *)left)->delay;
    const kin_delay *b = &(*(kin_command_buffer *const *)right)->delay;
    if (a->times.due != b->times.due) return a->times.due < b->times.due ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* The buffers are in the same heap. */
static bool precedes(kin_command_buffer *a, kin_command_buffer *b) {
    if (a->delay.state == KIN_DELAY_DUE) return kin_delays_compare((const void *)&a, (const void *)&b) < 0;
    return a->delay.times.ready < b->delay.times.ready;
}

static kin_delay_heap *heap_of(kin_delays *delays, const kin_command_buffer *buffer) {
    return buffer->delay.state == KIN_DELAY_DUE ? &delays->due : &delays->waiting;
}

static void put(kin_delay_heap *heap, size_t at, kin_command_buffer *buffer) {
    heap->items[at] = buffer;
    buffer->delay.position = at;
}

/* Puts the buffer in the free place `at`, or as far above or below that as the heap's order requires. */
static void settle(kin_delay_heap *heap, size_t at, kin_command_buffer *buffer) {
    for (; at > 0 && precedes(buffer, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        put(heap, at, heap->items[(at - 1) / 2]);
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && precedes(heap->items[child + 1], heap->items[child])) child++;
        if (!precedes(heap->items[child], buffer)) break;
        put(heap, at, heap->items[child]);
    }
    put(heap, at, buffer);
}

static void push(kin_delays *delays, kin_command_buffer *buffer, kin_delay_state state) {
    buffer->delay.state = state;
    kin_delay_heap *heap = heap_of(delays, buffer);
    settle(heap, heap->count++, buffer);
}

static void take_out(kin_delays *delays, const kin_command_buffer *buffer) {
    kin_delay_heap *heap = heap_of(delays, buffer);
    kin_command_buffer *last = heap->items[--heap->count];
    if (last != buffer) settle(heap, buffer->delay.position, last);
}

void kin_delays_remove(kin_command_buffer *buffer) {
    kin_delays *delays = kin_delays_of(buffer->commands.world);
    take_out(delays, buffer);
    delays->count--;
    buffer->delay.state = KIN_DELAY_PLAYED;
}

void kin_delays_advance(kin_world *world) {
    kin_delays *delays = kin_delays_of(world);
    while (delays->waiting.count && delays->waiting.items[0]->delay.times.ready <= world->layout.time) {
        kin_command_buffer *buffer = delays->waiting.items[0];
        take_out(delays, buffer);
        push(delays, buffer, KIN_DELAY_DUE);
    }
}

kin_command_buffer *kin_delays_first_due(const kin_world *world) {
    const kin_delays *delays = kin_delays_of(world);
    return delays && delays->due.count ? delays->due.items[0] : NULL;
}

static bool reserve(kin_world *world, kin_delay_heap *heap, size_t size) {
    return size <= heap->capacity || KIN_RESERVE(world, *heap, size - heap->count);
}

/* Makes a buffer in the state KIN_DELAY_STAGED, and gives each heap room for `heap_size` buffers. */
static kin_status make_staged_buffer(kin_world *world, kin_delay_times times, size_t heap_size,
                                     kin_commands **commands) {
    kin_status status = kin_commands_new(world, commands);
    if (status != KIN_OK) return status;
    kin_delays *delays = &kin_command_buffers_of(world)->delays;
    if (!reserve(world, &delays->waiting, heap_size) || !reserve(world, &delays->due, heap_size)) {
        kin_commands_free(*commands);
        *commands = NULL;
        return KIN_ERR_NOMEM;
    }
    (*commands)->buffer->delay = (kin_delay){times, ++delays->last_serial, .state = KIN_DELAY_STAGED};
    delays->count++;
    return KIN_OK;
}

/* The heaps never hold the staged buffers and the old ones together. */
kin_status kin_delays_stage(kin_world *world, kin_delay_times times, kin_commands **commands) {
    const kin_delays *delays = kin_delays_of(world);
    return make_staged_buffer(world, times,
                              1 + (delays ? delays->count - delays->waiting.count - delays->due.count : 0), commands);
}

kin_status kin_after(kin_world *world, double seconds, kin_commands **commands) {
    *commands = NULL;
    if (isnan(seconds)) return kin_fail(world, KIN_ERR_ARGUMENT, "the delay must be a number of seconds, not NaN");
    if (seconds < 0) return kin_fail(world, KIN_ERR_ARGUMENT, "the delay must be 0 seconds or more; got %g", seconds);
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    const double now = world->layout.time;
    kin_delay_times times = {now + seconds, now + seconds * (1 - KIN_TIMER_TOLERANCE)};
    /* Even a delay that is lost in rounding the sum must wait until the time has grown. */
    if (seconds > 0 && times.ready == now) times.ready = nextafter(now, INFINITY);
    const size_t heap_size = 1 + (kin_delays_of(world) ? kin_delays_of(world)->count : 0);
    kin_status status = make_staged_buffer(world, times, heap_size, commands);
    if (status == KIN_ERR_NOMEM && kin_storage_reclaim(world))
        status = make_staged_buffer(world, times, heap_size, commands);
    if (status == KIN_OK) push(kin_delays_of(world), (*commands)->buffer, KIN_DELAY_WAITING);
    return status;
}

bool kin_commands_replaced(const kin_commands *commands) {
    return !commands->recorder && commands->buffer->delay.state == KIN_DELAY_REPLACED;
}

size_t kin_delays_bytes(const kin_world *world) {
    size_t bytes = 0;
    for (const kin_command_buffer *buffer = kin_command_buffer_first(world); buffer; buffer = buffer->next)
        if (kin_delay_is_pending(buffer)) bytes += buffer->log.bytes.capacity + (buffer->freed ? sizeof *buffer : 0);
    return bytes;
}

void kin_delays_finish_load(kin_world *world, bool commit) {
    if (!kin_command_buffers_of(world)) return;
    kin_delays *delays = &kin_command_buffers_of(world)->delays;
    if (commit) delays->waiting.count = delays->due.count = 0;
    for (kin_command_buffer *buffer = kin_command_buffer_first(world), *next; buffer; buffer = next) {
        next = buffer->next;
        if (buffer->delay.state == KIN_DELAY_STAGED) {
            buffer->freed = true;
            buffer->delay.state = KIN_DELAY_REPLACED;
            if (commit) push(delays, buffer, KIN_DELAY_WAITING);
        } else if (commit && buffer->delay.state != KIN_DELAY_NONE) {
            buffer->delay.state = KIN_DELAY_REPLACED;
        }
        kin_command_buffer_sweep(buffer);
    }
    delays->count = delays->waiting.count + delays->due.count;
    if (delays->count > 0) return;
    KIN_RELEASE(world, delays->waiting);
    KIN_RELEASE(world, delays->due);
}

static bool is_valid(const kin_delay_heap *heap, kin_delay_state state) {
    for (size_t i = 0; i < heap->count; i++) {
        kin_command_buffer *buffer = heap->items[i];
        if (buffer->delay.state != state || buffer->delay.position != i) return false;
        if (i > 0 && precedes(buffer, heap->items[(i - 1) / 2])) return false;
    }
    return true;
}

bool kin_delays_are_valid(const kin_world *world) {
    const kin_delays *delays = kin_delays_of(world);
    return !delays || (is_valid(&delays->waiting, KIN_DELAY_WAITING) && is_valid(&delays->due, KIN_DELAY_DUE));
}
