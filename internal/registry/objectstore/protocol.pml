/*
 * The protocol of docs/design/bucket-protocol.md: gates and collectors that meet only in a bucket.
 *
 *   spin SWITCHES -a protocol.pml && cc -O2 -DSAFETY -o pan pan.c && ./pan -E -m2000 -w26
 *
 * It holds with no switch, with -DEND=3, with -DMERGE, and with -DFAULTS=0 -DEND=1 and either -DPUSHERS=2 or -DCOLLECTORS=2.
 * The clock of those last two is too short for a claim or a notice to run out.
 *
 * The store has one image: an expired tag, a manifest, a layer link and the layer's data, any upper part of which is missing.
 * A pusher pushes that image again, or an index that lists it. Each request to the bucket is one step, and the clock may
 * tick between any two. A crash is a process that takes no further step, which the search covers because no rule waits
 * for it. The minimum age is zero, and the objects' own times protect nothing. Renewal is left out: a claim just runs out.
 *
 * Three things must hold, each under its own name in a failed assertion:
 *   ACKED    An acknowledged push is whole.
 *   VISIBLE  Every manifest and tag is whole, unless the registry wrote after the request's claim ran out.
 *   SUCCEEDS The registry rejects no push that ends before its first claim runs out.
 *
 * Each of these switches takes one rule away, and must fail:
 *   GATE_READS_FIRST COLLECTOR_READS_FIRST NO_WAIT NO_REPRIEVE BOTTOM_UP EXPIRE_FROM_NOW ACK_AFTER_LAPSE NO_LINGER
 *   NO_HEAD_CLAIM NO_COMMIT_CLAIM RETRY_ENDS_NOTICE UNKNOWN_IS_GONE NO_SIGNATURE_LIMIT
 *   and with -DMERGE: SUMMARY_SORTS_FIRST NO_RELIST
 * With -DONLY_ACKED, NO_HEAD_CLAIM and NO_COMMIT_CLAIM hold: without those claims a push can fail, but none breaks.
 * -DMEMORY is the other design, in which the collector asks the gate. It holds, and fails with -DRESTART.
 */
#ifndef PUSHERS
#define PUSHERS 1
#endif
#ifndef COLLECTORS
#define COLLECTORS 1
#endif
#ifndef FAULTS
#define FAULTS 1 /* how many deletes may go unanswered */
#endif
#ifndef END
#define END 2 /* the clock's last tick */
#endif
#define LIFE 1   /* ticks for which a claim lasts */
#define SETTLE 1 /* ticks after which a notice is void, and the bucket refuses its deletes */

#define TAG 1
#define MANIFEST 2
#define LINK 4
#define DATA 8
#define INDEX 16 /* a tagged index that lists the manifest */
#define FRESH 32 /* the tag was pushed again, so retention keeps it */
#define IMAGE (MANIFEST | LINK | DATA)
#define has(x) ((store & (x)) == (x))
#define below(w) (15 & ~((1 << (w)) - 1)) /* wave w's name, and all that it needs */
#define SLOTS (3 * PUSHERS)
#define NOTICES (4 * COLLECTORS)

byte store, now, acked, faults;
bool stalled;
byte names[SLOTS], until[SLOTS]; /* the claims' contents */
byte claims, summary;            /* the claims that exist as objects, and those that the summary holds */
byte notice[NOTICES];            /* for how many more ticks a notice stands */
byte late[NOTICES];              /* for how many more ticks the bucket admits a delete that is still on its way */

#define stands(n) (notice[n] > 0)
#ifdef NO_SIGNATURE_LIMIT
#define admitted(n) (END + 1)
#else
#define admitted(n) notice[n]
#endif

inline check() {
  bool ACKED, VISIBLE;
  ACKED = has(acked);
  VISIBLE = stalled || (!(store & (TAG | INDEX | MANIFEST)) || has(IMAGE));
  assert(ACKED);
#ifndef ONLY_ACKED
  assert(VISIBLE);
#endif
  ACKED = 0; VISIBLE = 0
}

inline put_claim(s, wanted) {
  ends = (s == 2 -> now + LIFE : 0); /* by the gate's clock, read before the PUT is sent */
  atomic { names[3 * me + s] = wanted; until[3 * me + s] = now + LIFE; claims = claims | 1 << (3 * me + s) }
}

inline await_notices(wanted) {
#ifndef NO_WAIT
  do
  :: d_step { n < NOTICES ->
       do
       :: n < NOTICES && !((wanted) & 1 << (n % 4)) -> n++
       :: else -> break
       od; skip };
     if
     :: atomic { n < NOTICES -> waited = found && (waited || stands(n)); !stands(n) -> n++ }
     :: else
     fi
  :: atomic { n == NOTICES -> n = 0; break }
  od
#else
  skip
#endif
}

inline claim(s, wanted) {
#ifdef GATE_READS_FIRST
  await_notices(wanted); put_claim(s, wanted)
#else
  put_claim(s, wanted); await_notices(wanted)
#endif
}

inline write(x) { atomic { store = store | x; stalled = stalled || now > ends } }

proctype pusher(byte me; byte asked) {
  byte n, ends, sent;
  bool found, waited;

  /* HEAD. The registry may read before the claim is written. */
  sent = now;
#ifdef NO_HEAD_CLAIM
  found = has(asked);
#else
  if
  :: skip /* no HEAD, or a 404 that left no claim */
  :: found = has(asked); claim(0, asked)
  :: put_claim(0, asked); found = has(asked); await_notices(asked)
  fi;
  atomic {
    if
    :: found && !waited && now == sent -> skip
    :: found -> waited = true
    :: else -> waited = false
    fi };
  if
  :: atomic { waited -> found = has(asked); waited = false } /* the gate asks again */
  :: else
  fi;
#endif

  if
  :: !found && asked == MANIFEST -> goto done
  :: !found && asked != MANIFEST -> /* An upload. The registry discards it if the data exists. */
#ifndef NO_COMMIT_CLAIM
     claim(1, asked);
#endif
     if
     :: has(DATA)
     :: else -> store = store | DATA
     fi;
     store = store | LINK
  :: else -> found = false
  fi;

  /* PUT of the manifest. The registry checks what it names directly, and then writes. */
  if
  :: asked == MANIFEST -> claim(2, MANIFEST)
  :: asked != MANIFEST -> claim(2, TAG | IMAGE)
#ifndef NO_HEAD_CLAIM
  :: found -> /* The gate reuses the claim of the HEAD. */
     if
     :: asked != MANIFEST -> claim(2, TAG | MANIFEST)
     :: else
     fi;
     ends = sent + LIFE
#endif
  fi;
  atomic {
    if
    :: has(asked) -> sent = 0; found = 0; waited = 0
    :: else ->
#ifndef ONLY_ACKED
       bool SUCCEEDS; SUCCEEDS = now > sent + LIFE; assert(SUCCEEDS);
#endif
       goto done
    fi };
  if
  :: asked == MANIFEST -> write(INDEX)
  :: else -> write(MANIFEST); write(TAG | FRESH)
  fi;
  atomic {
    if
#ifndef ACK_AFTER_LAPSE
    :: now > ends -> skip /* 503 */
#endif
    :: asked == MANIFEST && stalled -> skip /* it may list a manifest that VISIBLE excuses */
    :: else -> acked = acked | IMAGE | (asked == MANIFEST -> INDEX : TAG)
    fi;
    check() };
done:
  atomic { ends = 0; sent = 0; found = 0; waited = 0 }
}

inline honour(which) {
  i = 0;
  do
  :: i < SLOTS ->
#ifdef EXPIRE_FROM_NOW
     claimed = claimed | ((which) & 1 << i && until[i] >= now -> names[i] : 0);
#else
     claimed = claimed | ((which) & 1 << i && until[i] >= start -> names[i] : 0);
#endif
     i++
  :: else -> break
  od;
  i = 0
}

inline read_claims() {
#ifdef MERGE /* A LIST goes key by key, and the GETs come after it. */
  do
  ::
#ifdef SUMMARY_SORTS_FIRST
     summed = summary;
#endif
     do
     :: d_step { i < SLOTS -> listed = listed | claims & 1 << i; i++ }
     :: atomic { i == SLOTS -> i = 0; break }
     od;
#ifndef SUMMARY_SORTS_FIRST
     summed = summary;
#endif
     atomic {
       if
#ifndef NO_RELIST
       :: listed & ~claims -> listed = 0; summed = 0
#endif
       :: else -> d_step { honour(listed & claims | summed); listed = 0; summed = 0 }; break
       fi }
  od
#else
  d_step { honour(claims) }
#endif
}

#ifdef BOTTOM_UP
#define w (3 - wave)
#else
#define w wave
#endif
#define mine (4 * me + w)

inline linger() { notice[mine] = (stands(mine) -> 1 : 0) } /* the collector removes it at the next tick */
inline delete() { store = store & ~(1 << w); check() }

proctype collector(byte me) {
  byte start, garbage, claimed, wave, i, listed, summed;

  /* The scan is no snapshot: it reads the layers, the manifests and the tags at different moments, in either order. */
  start = now;
  if
  :: garbage = store & (LINK | DATA); garbage = garbage | store & MANIFEST; garbage = garbage | store & (TAG | INDEX | FRESH)
  :: garbage = store & (TAG | INDEX | FRESH); garbage = garbage | store & MANIFEST; garbage = garbage | store & (LINK | DATA)
  fi;
  atomic { garbage = (garbage & FRESH -> 0 : (garbage & INDEX -> garbage & TAG : garbage)) };

  do
  :: atomic { wave == 4 -> start = 0; garbage = 0; claimed = 0; break }
  :: d_step { wave < 4 && !(garbage & 1 << w) -> wave++ }
  :: wave < 4 && garbage & 1 << w ->
#if defined(MEMORY)
     d_step { notice[mine] = END + 1; honour(claims) }; /* one call to the gate */
#elif defined(COLLECTOR_READS_FIRST)
     read_claims(); notice[mine] = SETTLE + 1;
#else
     notice[mine] = SETTLE + 1; read_claims();
#endif
     atomic {
       if
       :: claimed & 1 << w ->
#ifndef NO_REPRIEVE
          garbage = garbage & ~below(w);
#endif
          linger()
       :: else ->
          if
          :: !admitted(mine) -> garbage = garbage & ~below(w)
          :: admitted(mine) -> delete();
#ifdef NO_LINGER
             notice[mine] = 0
#else
             linger()
#endif
          :: admitted(mine) && faults < FAULTS -> /* The first attempt is still on its way, and a retry is answered. */
             faults++; late[mine] = admitted(mine); delete()
#ifdef RETRY_ENDS_NOTICE
             ; linger()
#endif
          :: faults < FAULTS -> /* No attempt is answered. */
             faults++; late[mine] = admitted(mine)
#ifndef UNKNOWN_IS_GONE
             ; garbage = garbage & ~below(w)
#endif
          fi
       fi;
       wave++ }
  od
}

#define lands(n) d_step { late[n] -> late[n] = 0; store = store & ~(1 << (n % 4)); check() }

/* The clock, and deletes that land late. */
proctype world() {
  byte n;
  do
  :: d_step { now < END -> now++;
       for (n : 0 .. NOTICES - 1) { notice[n] = notice[n] - stands(n); late[n] = late[n] - (late[n] > 0) }
       n = 0 }
  :: lands(0) :: lands(1) :: lands(2) :: lands(3)
#if COLLECTORS > 1
  :: lands(4) :: lands(5) :: lands(6) :: lands(7)
#endif
#ifdef RESTART /* The gate forgets its claims. It even remembers the notices here, which would take a further mechanism. */
  :: claims = 0
#endif
  od
}

/* Another run's merge: it writes the summary, and then deletes what that holds. */
proctype merger() {
  summary = claims;
  do
  :: d_step { claims & summary & 1 -> claims = claims & ~1 }
  :: d_step { claims & summary & 2 -> claims = claims & ~2 }
  :: d_step { claims & summary & 4 -> claims = claims & ~4 }
  od
}

init {
  byte i;
  atomic {
    if
    :: store = TAG | IMAGE
    :: store = IMAGE
    :: store = LINK | DATA
    :: store = DATA
    fi;
    for (i : 0 .. PUSHERS - 1) {
      if
      :: run pusher(i, LINK | DATA)
      :: run pusher(i, MANIFEST)
      fi }
    for (i : 0 .. COLLECTORS - 1) { run collector(i) }
#ifdef MERGE
    run merger();
#endif
    run world()
  }
}
