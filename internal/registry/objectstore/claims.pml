/*
 * A gate that merges its own claims, beside the readers and the mergers that knew nothing of that. protocol.pml assumes
 * that a collector reads every claim that was written before it began to list, and undo.pml that an undo reads every claim
 * that has not run out. This model shows both. hack/model checks it.
 *
 * The gate writes two claims, and merges after each. A collection may merge too. A listing goes key by key, and the GETs
 * come after it. A crash is a process that takes no further step.
 *
 * Each of these switches takes one rule away, and must fail:
 *   DELETES_FIRST      The gate deletes what it merges before it has written the summary.
 *   FORGETS_SUMMARY    The gate's summary lacks what the one before it held.
 *   NEWER_SORTS_FIRST  The gate's second summary sorts before its first.
 *   MERGES_LIVE        The gate merges a claim that has not run out.
 */

/* The keys, in their order: two claims, and then summaries by generation. */
#ifdef NEWER_SORTS_FIRST
#define FIRST 4
#define SECOND 2
#else
#define FIRST 2
#define SECOND 4
#endif
#define KEYS 7

byte content[KEYS]; /* the claims that each object records, or 0 if it does not exist */
byte written, live;

inline merge(claim, before, summary) {
#ifdef MERGES_LIVE
  if :: live = live & ~(1 << claim) :: skip fi;
#else
  live = live & ~(1 << claim);
#endif
#ifdef DELETES_FIRST
  content[claim] = 0;
#endif
#ifdef FORGETS_SUMMARY
  content[summary] = 1 << claim;
#else
  content[summary] = written;
#endif
  if
  :: content[claim] = 0; content[before] = 0
  :: content[before] = 0; content[claim] = 0
  fi
}

inline put(claim) { atomic { content[claim] = 1 << claim; written = written | 1 << claim; live = live | 1 << claim } }

proctype gate() {
  put(0); merge(0, 0, FIRST);
  put(1); merge(1, FIRST, SECOND)
}

/* This is claims.refresh. It leaves the objects in listed, and what they record in known. */
inline refresh() {
  do
  :: for (i : 0 .. KEYS - 1) { listed = listed | (content[i] -> 1 << i : 0) }
     for (i : 0 .. KEYS - 1) {
       d_step { known = known | (listed & 1 << i -> content[i] : 0); vanished = vanished || (listed & 1 << i) && !content[i] } }
     if
     :: atomic { vanished -> vanished = false; listed = 0 }
     :: else -> break
     fi
  od
}

proctype collector() {
  byte i, listed, known, needed;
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
  :: d_step { listed & 1 -> content[0] = 0; listed = listed & ~1 }
  :: d_step { listed & 2 -> content[1] = 0; listed = listed & ~2 }
  :: d_step { listed & 4 -> content[2] = 0; listed = listed & ~4 }
  :: d_step { listed & 16 -> content[4] = 0; listed = listed & ~16 }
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
