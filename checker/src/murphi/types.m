  outcome_t: enum { consumed, stalled, waits_for_clock, requeued };
  fault_t: enum {
    no_fault, backlog, performed_twice, completed_twice, completed_early, out_of_program_order,
    clock_left_behind, stale_read, early_read, early_write, stale_after_launch,
    unperformed_at_launch
  };

  -- A warp's unfinished operations, oldest first.
  warp_state_t: record
    length: overlaps_t;
    slot: array [overlap_t] of record op: op_t; performed, completed: boolean; time: time_t; end;
  end;
  witness_t: record
    guessed: boolean;
    -- Until the guessed store, each line's latest access in logical time.
    latest: array [line_t] of time_t;
    line: line_t;
    time: time_t;
    -- No load may return 0 any more.
    sealed: boolean;
  end;
  -- A kernel is running if no controller is pending.
  boundary_t: record stage: stage_t; pending: controllers_t; end;
  action_t: enum { sending, performing, completing, retrying_op, retrying_queue };
  cause_t: enum { issuing, delivering, evicting, happening, ticking, staging };
  -- Notes on the move that is being made; clear between moves.
  move_t: record
    value: value_t;
    -- The picks that are left, and the product of the numbers of candidates so far, or 0.
    picks: picks_t;
    ways: ways_t;
    wrote, pruned, full, foreign, idle: boolean;
    fault: fault_t;
    -- The MSHRs that were in use before the move, or 0 if the event's line had one.
    busy: 0..LINES;
    -- The latest time of the accesses that each of this L1's warps has had completed.
    reached: array [own_warp_t] of time_t;
  end;
