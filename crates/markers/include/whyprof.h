/* Markers for whyprof, for C and C++ with gcc or clang. MIT licence.
 *
 *   WHYPROF_PROGRESS("requests");       a unit of work is done               (whyprof causal)
 *   WHYPROF_BEGIN("request");           a request begins,
 *   WHYPROF_END("request");             and ends, on any thread
 *   WHYPROF_SPAN("parse");              a work item, to the end of the block (whyprof work)
 *   WHYPROF_COUNT("bytes", n);          adds to a counter of your own
 *   whyprof_start(); whyprof_stop();    the first start discards the work items of the warm-up
 *
 *   whyprof_span span = WHYPROF_SPAN_BEGIN("parse");    or whyprof_span_named(any_string)
 *   whyprof_span_end(span);                             on the same thread
 *
 * The macros take string literals. Without the profiler each costs a load and a branch. Define WHYPROF_DISABLED to
 * compile them out. Before glibc 2.34, link with -ldl. */
#ifndef WHYPROF_H
#define WHYPROF_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t whyprof_span;

#if defined(WHYPROF_DISABLED) || !defined(__linux__) || !defined(__GNUC__)

#define WHYPROF_PROGRESS(name) ((void)0)
#define WHYPROF_BEGIN(name) ((void)0)
#define WHYPROF_END(name) ((void)0)
#define WHYPROF_SPAN(name) ((void)0)
#define WHYPROF_SPAN_BEGIN(name) ((whyprof_span)0)
#define WHYPROF_COUNT(name, amount) ((void)(amount))
#define whyprof_span_named(name) ((void)(name), (whyprof_span)0)
#define whyprof_span_end(span) ((void)(span))
#define whyprof_start() ((void)0)
#define whyprof_stop() ((void)0)

#else

#pragma GCC system_header

#include <dlfcn.h>
#include <errno.h>

/* The profiler's functions. */
struct whyprof_markers {
    uint32_t (*number)(uint32_t what, const char *name, size_t length);
    void (*visit)(uint32_t number);
    whyprof_span (*begin)(uint32_t number);
    void (*end)(whyprof_span span);
    void (*add)(uint32_t number, uint64_t amount);
    void (*measure)(uint32_t start);
};

enum { WHYPROF_PROGRESS_ = 1, WHYPROF_BEGIN_, WHYPROF_END_, WHYPROF_SPAN_, WHYPROF_COUNTER_ };

#define WHYPROF_UNASKED_ 0xffffffffu
#define WHYPROF_INLINE_ static __inline__ __attribute__((always_inline, unused))
#define WHYPROF_RARELY_(condition) __builtin_expect(!!(condition), 0)

/* One copy serves all the files of a program or library. It is 1 until the profiler has been sought. */
extern uintptr_t whyprof_markers_ __attribute__((weak, visibility("hidden")));
uintptr_t whyprof_markers_ = 1;

/* A failure is left in neither errno nor dlerror. */
static __attribute__((cold, noinline, unused)) uintptr_t whyprof_seek_(void) {
    int saved = errno;
    uintptr_t found = (uintptr_t)dlsym(NULL, "whyprof_markers_v1");
    if (!found) dlerror();
    errno = saved;
    __atomic_store_n(&whyprof_markers_, found, __ATOMIC_RELAXED);
    return found;
}

WHYPROF_INLINE_ const struct whyprof_markers *whyprof_found_(void) {
    return (const struct whyprof_markers *)__atomic_load_n(&whyprof_markers_, __ATOMIC_RELAXED);
}

WHYPROF_INLINE_ int whyprof_is_here_(void) {
    uintptr_t markers = (uintptr_t)whyprof_found_();
    return WHYPROF_RARELY_(markers) && (markers != 1 || whyprof_seek_());
}

static __attribute__((cold, noinline, unused)) uint32_t whyprof_ask_(uint32_t *site, uint32_t what, const char *name) {
    uint32_t number = whyprof_is_here_() ? whyprof_found_()->number(what, name, __builtin_strlen(name)) : 0;
    __atomic_store_n(site, number, __ATOMIC_RELEASE);
    return number;
}

/* The marker's number, which is zero if nobody listens. */
#define WHYPROF_NUMBER_(what, name) __extension__({                                                 \
    static uint32_t whyprof_site_ = WHYPROF_UNASKED_;                                               \
    uint32_t whyprof_number_ = __atomic_load_n(&whyprof_site_, __ATOMIC_ACQUIRE);                   \
    if (WHYPROF_RARELY_(whyprof_number_) && WHYPROF_RARELY_(whyprof_number_ == WHYPROF_UNASKED_))   \
        whyprof_number_ = whyprof_ask_(&whyprof_site_, what, "" name);                              \
    whyprof_number_;                                                                                \
})

/* The number may have been found by another module: those in C++ share the statics of inline functions. */
WHYPROF_INLINE_ void whyprof_visit_(uint32_t number) {
    if (WHYPROF_RARELY_(number) && whyprof_is_here_()) whyprof_found_()->visit(number);
}

WHYPROF_INLINE_ whyprof_span whyprof_begin_(uint32_t number) {
    return WHYPROF_RARELY_(number) && whyprof_is_here_() ? whyprof_found_()->begin(number) : 0;
}

WHYPROF_INLINE_ void whyprof_add_(uint32_t number, uint64_t amount) {
    if (WHYPROF_RARELY_(number) && whyprof_is_here_()) whyprof_found_()->add(number, amount);
}

WHYPROF_INLINE_ whyprof_span whyprof_span_named(const char *name) {
    if (!whyprof_is_here_()) return 0;
    return whyprof_begin_(whyprof_found_()->number(WHYPROF_SPAN_, name, __builtin_strlen(name)));
}

WHYPROF_INLINE_ void whyprof_span_end(whyprof_span span) {
    if (WHYPROF_RARELY_(span) && whyprof_is_here_()) whyprof_found_()->end(span);
}

WHYPROF_INLINE_ void whyprof_leave_(const whyprof_span *span) {
    if (WHYPROF_RARELY_(*span)) whyprof_found_()->end(*span);
}

WHYPROF_INLINE_ void whyprof_start(void) {
    if (whyprof_is_here_()) whyprof_found_()->measure(1);
}

WHYPROF_INLINE_ void whyprof_stop(void) {
    if (whyprof_is_here_()) whyprof_found_()->measure(0);
}

#define WHYPROF_JOIN_(one, other) one##other
#define WHYPROF_GUARD_(serial) WHYPROF_JOIN_(whyprof_span_, serial)

#define WHYPROF_PROGRESS(name) whyprof_visit_(WHYPROF_NUMBER_(WHYPROF_PROGRESS_, name))
#define WHYPROF_BEGIN(name) whyprof_visit_(WHYPROF_NUMBER_(WHYPROF_BEGIN_, name))
#define WHYPROF_END(name) whyprof_visit_(WHYPROF_NUMBER_(WHYPROF_END_, name))
#define WHYPROF_COUNT(name, amount) whyprof_add_(WHYPROF_NUMBER_(WHYPROF_COUNTER_, name), (amount))
#define WHYPROF_SPAN_BEGIN(name) whyprof_begin_(WHYPROF_NUMBER_(WHYPROF_SPAN_, name))
#define WHYPROF_SPAN(name) \
    const whyprof_span WHYPROF_GUARD_(__COUNTER__) __attribute__((cleanup(whyprof_leave_), unused)) = WHYPROF_SPAN_BEGIN(name)

#endif
#endif
