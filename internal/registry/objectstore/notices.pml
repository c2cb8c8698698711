/*
 * How long a notice stands, among processes of two versions. protocol.pml assumes that no delete lands after a gate has
 * taken its notice for void, and this model shows that. hack/model checks it.
 *
 * A tick is a minute. An old process gives every notice 20 minutes, and an old collector permits its deletes for 15. A new
 * collector may write a brief notice, whose deletes it permits for one minute, and new processes give that one 6 minutes.
 * The collector is killed at once, and its delete is on its way for any length of time.
 *
 * Each of these switches takes one rule away, and must fail:
 *   NO_BRIEF_PROBE  The collector has not tried whether the server keeps to so short a permit.
 *   ALL_ARE_BRIEF   A new process does not look at the notice's name.
 *   LONG_PERMIT     A slow batch is tried again with a long permit, but under the brief notice.
 */
#define ADMISSION 15
#define BRIEF_ADMISSION 1
#define MARGIN 5 /* An admitted delete takes effect within this time. */

bool brief, exists = true, new_gate, new_cleaner, admitted, landed;
byte now, admits, due;

#ifdef ALL_ARE_BRIEF
#define life(new) ((new -> BRIEF_ADMISSION : ADMISSION) + MARGIN)
#else
#define life(new) ((new && brief -> BRIEF_ADMISSION : ADMISSION) + MARGIN)
#endif

init {
  bool keeps_to_brief, HELD;
  if :: keeps_to_brief = true :: skip fi; /* Any other server admits every request for 15 minutes. */
  if :: new_gate = true :: skip fi;
  if :: new_cleaner = true :: skip fi; /* The next collection deletes the notices that it takes for void. */
  if
  :: skip /* an old collector, or a new one whose batches are slow */
#ifdef NO_BRIEF_PROBE
  :: brief = true
#else
  :: keeps_to_brief -> brief = true
#endif
  fi;
  admits = (brief && keeps_to_brief -> BRIEF_ADMISSION : ADMISSION);
#ifdef LONG_PERMIT
  if :: admits = ADMISSION :: skip fi;
#endif
  do
  :: now <= ADMISSION + MARGIN && !(admitted && !landed && now == due) -> now++
  :: !admitted && now < admits -> admitted = true; due = now + MARGIN
  :: admitted && !landed -> landed = true; HELD = exists && now < life(new_gate); assert(HELD)
  :: exists && now >= life(new_cleaner) -> exists = false
  od
}
