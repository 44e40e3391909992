//! The bugs that may be studied.

bugs! {
    absolute_is_not_negative,
    bridge_knows_condition,
    compare_past_add,
    forwarded_with_stores_sign,
    idempotent_atomic,
    index_sum_widened,
    invariant_label_argument,
    load_past_conditional_call,
    long_move_cycle,
    negated_difference,
    negated_quotient,
    nested_division,
    nine_bit_offset,
    product_equals_constant,
    reciprocal_overflows,
    select_of_neighbours,
    shifts_sum_to_width,
    swap_of_shift,
    zero_on_the_stack,
    zero_test_by_count,
}
