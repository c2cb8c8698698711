/*
 * A gate that merges its own claims, beside the readers and the mergers that knew nothing of that. protocol.pml assumes
 * that a collector reads every claim that was written before it began to list, and undo.pml that an undo reads every claim
 * that has not run out. This model shows both. hack/model checks it.
 *
 * The gate writes two claims, and merges after each. A collection may merge too. A listing is only certain to show the keys
 * that exist throughout it, and the GETs come after it. A crash is a process that takes no further step.
 *
 * The model has no clock. The gate deletes a grace period after it has written a summary, so a listing that spans both is
 * one that its reader finds too slow. A real listing has pages; summaries sort last so that the same holds for each page.
 *
 * Each of these switches takes one rule away, and must fail:
 *   DELETES_FIRST      The gate deletes what it merges before it has written the summary.
 *   FORGETS_SUMMARY    The gate's summary lacks what the one before it held.
 *   NO_GRACE           The gate deletes what it has merged at once.
 *   TRUSTS_SLOW        The reader trusts a listing that took longer than the grace period.
 *   LISTS_ONCE         The reader trusts a single listing, which another collection's merge can overtake.
 *   MERGES_LIVE        The grace period ends before a claim has run out.
 */

/* The keys, in their order: two claims, and then summaries by generation. */
#define FIRST 2
#define SECOND 4
#define KEYS 7

byte content[KEYS]; /* the claims that each object records, or 0 if it does not exist */
byte written, live;
byte throughout;    /* the keys that have existed since the current listing began */
bool spans, slow;   /* the current listing began before the gate's latest summary, and has outlasted the grace period too */

inline remove(key) { content[key] = 0; throughout = throughout & ~(1 << key) }

inline merge(claim, before, summary) {
#ifdef MERGES_LIVE
  if :: live = live & ~(1 << claim) :: skip fi;
#else
  live = live & ~(1 << claim);
#endif
#ifdef DELETES_FIRST
  d_step { remove(claim) }
#endif
#ifdef FORGETS_SUMMARY
  d_step { content[summary] = 1 << claim; spans = true }
#else
  d_step { content[summary] = written; spans = true }
#endif
#ifndef NO_GRACE
  slow = slow || spans;
#endif
  if
  :: d_step { remove(claim) }; d_step { remove(before) }
  :: d_step { remove(before) }; d_step { remove(claim) }
  fi
}

inline put(claim) { atomic { content[claim] = 1 << claim; written = written | 1 << claim; live = live | 1 << claim } }

proctype gate() {
  put(0); merge(0, 0, FIRST);
  put(1); merge(1, FIRST, SECOND)
}

#ifdef LISTS_ONCE
#define ENOUGH 1
#else
#define ENOUGH 2
#endif

/* This is claims.refresh. It leaves what the objects record in known. */
inline refresh() {
  do
  :: sound == ENOUGH -> break
  :: else ->
     d_step { throughout = 0; spans = false; slow = false; for (i : 0 .. KEYS - 1) { throughout = throughout | (content[i] -> 1 << i : 0) }; i = 0 }
#ifdef TRUSTS_SLOW
     listed = throughout;
#else
     d_step { listed = throughout; vanished = slow }
#endif
     for (i : 0 .. KEYS - 1) {
       d_step { known = known | (listed & 1 << i -> content[i] : 0); vanished = vanished || (listed & 1 << i) && !content[i] } }
     atomic { sound = (vanished -> 0 : sound + 1); vanished = false; listed = 0 }
  od
}

proctype collector() {
  byte i, listed, known, needed, sound;
  bool vanished, ALL_READ;
  needed = written;
  refresh();
  ALL_READ = (known & needed) == needed;
  assert(ALL_READ)
}

/* Another collection's merge. Its summary has the generation after the latest that it has read. */
proctype merger() {
  byte i, listed, known;
  d_step { for (i : 0 .. KEYS - 1) { known = known | content[i]; listed = listed | (content[i] -> 1 << i : 0) } }
  content[(listed & 1 << 4 -> 6 : (listed & 1 << 2 -> 5 : 3))] = known;
  do
  :: d_step { listed & 1 -> remove(0); listed = listed & ~1 }
  :: d_step { listed & 2 -> remove(1); listed = listed & ~2 }
  :: d_step { listed & 4 -> remove(2); listed = listed & ~4 }
  :: d_step { listed & 16 -> remove(4); listed = listed & ~16 }
  od
}

/* An undo reads no summary, and never runs beside a collection. */
proctype undo() {
  bool LIVE_READ;
  atomic { LIVE_READ = (live & ~(content[0] | content[1])) == 0; assert(LIVE_READ) }
}

init {
  atomic {
    run gate();
    if
    :: run collector(); run merger()
    :: run undo()
    fi
  }
}
