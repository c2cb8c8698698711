/*
 * An undo that restores a tag on a server without conditional writes (exclusive.go), and a client that pushes that tag.
 *
 * The tag must end up with the client's image. If the client's request ends while its first claim lasts, the undo must
 * never overwrite it, even for a moment, so that the undo may be killed at any step.
 *
 * An undo restores a batch of tags under one notice, and finishes each step for all of them before the next. To any one
 * tag, the others only delay its steps, and the model allows any delay.
 *
 * Each of these switches takes one rule away, and must fail: NO_NOTICE NO_OUTWAIT NO_YIELD NO_HISTORY_CHECK
 */
#define OLD 1
#define NEW 2

byte link;
bool notice, claim, history, slow;

active proctype client() {
  claim = true;
  !notice;
  history = true;
  link = NEW;
  claim = false
}

active proctype undo() {
  bool claimed, earlier;
#ifndef NO_NOTICE
  notice = true;
#endif
  claimed = claim;
#ifndef NO_OUTWAIT
  if
  :: !claimed || !claim
  :: atomic { claimed && claim -> slow = true } /* The request outlasts the claim that the undo has seen. */
  fi;
#endif
  earlier = history;
  if
  :: link != 0
  :: else ->
     if
#ifndef NO_HISTORY_CHECK
     :: claimed && earlier
#endif
     :: else ->
        atomic { assert(link != NEW || slow); link = OLD };
#ifndef NO_YIELD
        if
        :: history && !earlier -> link = NEW
        :: else
        fi
#endif
     fi
  fi;
  notice = false;
  !claim && history;
  assert(link == NEW)
}
