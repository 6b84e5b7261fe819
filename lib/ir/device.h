/* Device code: kernels and the functions that they call. */
#ifndef TIRC_IR_DEVICE_H
#define TIRC_IR_DEVICE_H

#include "ir/ir.h"

/* What code does, itself or through calls. A launch or an invoke_simd passes on none of its
 * callee's. */
typedef enum Trait {
    TRAIT_ASKS = 1 << 0,        /* uses anything that only a work-item can */
    TRAIT_SEES_GROUPS = 1 << 1, /* can tell the local size */
    TRAIT_COOPERATES = 1 << 2,  /* has a barrier, shared memory, or anything of sub-groups */
    TRAIT_SUBGROUPS = 1 << 3,
    TRAIT_LAUNCHES = 1 << 4,
    TRAIT_OUTSIDE = 1 << 15, /* see node_goes_outside */
    TRAIT_PLACED = 1 << 5,   /* asks for an id or a size, or cooperates */
    TRAIT_INVOKES = 1 << 6,  /* has an invoke_simd */
    TRAIT_ESIMD = 1 << 7     /* is an esimd kernel or func, or calls one directly */
} Trait;

/* Whether the node itself takes an address, uses a raw one, or runs code that might. */
bool node_goes_outside(const Node *node);

/* The traits of each function, as the map's counters. */
Map find_traits(const Module *module);
unsigned traits_of(const Map *traits, const Node *code);

/* Reports host code that asks, device code that launches or recurses, misplaced parts, and
 * barriers and the like that only some of a group may reach. */
void check_device_rules(const Module *module, Diagnostics *diagnostics);

/* The part of check_device_rules that follows one kernel's control flow. */
void check_convergence(const Function *kernel, Diagnostics *diagnostics);

#endif
