"""The search's constants. They affect which trees are found, and each of those is verified afterwards."""

# The schedule. A temperature is a share of what one test is worth.
HOT, COLD, FROZEN = 0.55, 0.14, 0.05
CYCLES = 4  # From hot to cold.
GROWING_SHARE, FINAL_SHARE = 0.7, 0.12  # Of the effort: the most for growing, and that for the best plans.
GROWTH, LARGE_GROWTH = 0.08, 0.4  # Of the size that is aimed at, after each slot's turn.
LARGE_FIRST_SIZE = 3
IDLE_TESTS = 200  # Plans that leave so many tests unused, beyond twice their size, have stopped growing.
MOVES_PER_SLOT = 50
WORK_DECISIONS, MOST_WORK_SCALE = 20_000, 50  # Effort grows with the decisions, in units of so many.
WORK_POWER = 0.4
POLISHING_SHARE = 0.05

# The price of a test, in the log of the energy.
FIRST_PRICE, MOST_PRICE = 0.1, 8
LEAST_PRICE, LEAST_PRICE_SIZE = 0.02, 5  # The least is the first over the sum of the second and the size.
PRICE_STEP = 0.03
USUAL_PRICE_STEP = 0.005

# Judging a move.
IDEAL_CHANCE = 0.4  # That a move is aimed as if the rest of the tree played well.
TRUST = 0.3  # A move is not evaluated if even this share of its linearized harm would be too much.
BEST_UNIT_CHANCE = 0.7

# A large world, in which moves are judged on a sample, and only their sum is evaluated exactly.
LARGE_WORLD, SAMPLE_SIZE = 6000, 4000  # In decisions.
BY_REGRET, BY_OCCUPANCY, UNIFORM = 0.45, 0.45, 0.1  # How the sample is drawn.
BARRED_SHARE = 0.1  # Of the sample, at most.
NEW_OCCUPANCY = 0.35  # The weight of the latest occupancy in the running average.
LOCAL_CHANCE = 0.5  # That the loss is linearized around the present policy, and not the target.
CHANGE_PENALTY = 3  # The most that altering every choice then costs, as a multiple of the energy.
REMOVABLE_ENERGY, LEAST_ENERGY = 0.9, 0.1  # The shares of the energy that a descent can and cannot remove.
DESCENT_WORK_PER_DECISION, LEAST_DESCENT_WORK = 0.3, 40_000

# The objective.
PRECISION = 1e-4  # Of a loss, relative to the largest.
NEGLIGIBLE = 0.3  # Of the problem's noise.
SPENT_ALLOWANCE = 0.998
FLOOR_OF_ALLOWANCE, FLOOR_OF_GAIN = 0.3, 1e-3  # These shares make the energy of a tree that loses nothing.
ALLOWED_LOSS_DISCOUNT = 10  # A loss within the allowance counts so many times less.
SLIP_CHANCE, BRITTLE = 0.3, 4  # A world is brittle if random slips lose so many times their regrets.
FLOOR_SLIPS = 3  # The energy of a tree that makes no mistake there.
IDEAL_OCCUPANCY, UNIFORM_OCCUPANCY = 0.02, 1e-4  # Added to a policy's own, so that other decisions count.

# Moves. Each number is a chance, unless its name says otherwise.
AIM_GROWING, AIM_SHRINKING = 0.5, 0.15  # That a move is aimed at a decision, and not blind.
BLIND_WEIGHTS = (5, 4, 1, 1, 1, 2)  # Of the blind moves: drop, retest, nudge, flip, relabel and move.
MOST_MENDS, MEND_HARM = 3, 0.3  # Mending follows a move that bars a decision, and sometimes one that harms.
NEW_BRANCH, OR_NEW_UNIT, OR_RETEST = 0.45, 0.55, 0.7  # Cumulative. Otherwise a mend adds a test.
FOCUS = 0.5  # That the new test must mend the very decision that was aimed at.
AND_JOIN = 0.5
BRANCH_FIRST, NEW_CATCH_ALL, REPLACE_GUARD, KEEP_RANK = 0.7, 0.2, 0.2, 0.6
DROP_PARENT, PROMOTE_CATCH_ALL = 0.15, 0.7
RETEST_GROUP, GUARD_MOVED = 0.2, 0.2
WIDEN_TO_REST, WIDEN_TO_PARENT, WIDEN_TO_SIBLINGS = 0.5, 0.35, 0.4
TEST_DRAWS = 6

# Work is counted, never timed, in units of about a microsecond: a fixed part, then one for each item.
MOVE_WORK, DESCENT_MOVE_WORK, EXPOSURE_WORK = 25, 10, 15
VERTEX_WORK, VERTEX_DECISION_WORK, ROUTING_VERTICES = 12, 0.002, 4
SAMPLING_DECISION_WORK = 0.08
PROGRAM_WORK, PROGRAM_CELL_WORK = 25, 0.3
RUN_WORK, RUN_DECISION_WORK, RUN_CELL_WORK = 4, 0.015, 0.00004
FIT_WORK, FIT_DECISION_WORK, FIT_FEATURE_WORK, FIT_BIN_WORK = 8, 0.025, 0.0004, 0.01
REGRET_WORK, REGRET_OUTCOME_WORK = 20, 0.012
LINEARIZE_WORK, LINEARIZE_PAIR_WORK = 60, 0.01
EXPLORE_WORK, SETTLE_WORK, SPREAD_WORK, ENTRY_WORK = 4, 15, 10, 0.0016
EXPLORE_ENTRIES, SWEEP_ENTRIES = 8, 6  # What a decision costs, in entries of the matrix.
