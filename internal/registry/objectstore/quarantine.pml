/*
 * A repair that deletes a damaged blob (mend.go), a client that pushes that blob, and a person who may delete the damaged
 * file by hand. The registry stores a push only if it finds no file.
 *
 * The repair must never delete sound bytes, unless the push outlasts the claim that the repair has seen. It does not spare
 * a claimed blob as a collector does, because a base layer is claimed for as long as anybody pushes.
 *
 * Each of these switches takes one rule away, and must fail: NO_NOTICE NO_OUTWAIT NO_SECOND_LOOK UNCLEAR_ENDS_NOTICE
 */
#define NONE 0
#define BAD 1
#define SOUND 2

byte data = BAD;
bool notice, claim, slow, late;

inline land() { atomic { assert(data != SOUND || slow); data = NONE } }

active proctype person() { atomic { data == BAD -> data = NONE } }

active proctype client() {
  claim = true;
  !notice;
  if
  :: data == NONE -> data = SOUND
  :: else
  fi;
  claim = false
}

/* An attempt of the delete that had no clear answer. Its permit expires before the notice is void. */
active proctype network() { atomic { late -> land(); late = false } }

active proctype repair() {
  bool claimed;
  data == BAD;
#ifndef NO_NOTICE
  notice = true;
#endif
  claimed = claim;
#ifndef NO_OUTWAIT
  if
  :: !claimed || !claim
  :: atomic { claimed && claim -> slow = true }
  fi;
#endif
  if
#ifndef NO_SECOND_LOOK
  :: data != BAD
#endif
  :: else ->
     if
     :: land()
     :: late = true; land()
     fi
  fi;
#ifndef UNCLEAR_ENDS_NOTICE
  late = false; /* The notice stands until the permit has expired. */
#endif
  notice = false
}
