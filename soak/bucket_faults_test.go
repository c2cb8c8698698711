//go:build e2e && faults

package soak

import (
	"net/http"
	"regexp"
	"time"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

var listedObject = regexp.MustCompile(`(?s)<Contents>.*?</Contents>`)

// disturbRequest gives some of a gate's or collector's requests a fault.
func (s *bucketSoak) disturbRequest(w http.ResponseWriter, r *st.Request) {
	switch {
	case r.Call == "delete-many" && chance(8):
		s.count("late delete")
		s.late.Go(func() {
			time.Sleep(upTo(6 * time.Second))
			r.Answer()
		})
		st.HangUp()
	case chance(40), r.Call == "delete-many" && chance(3):
		s.count("slow answer")
		time.Sleep(upTo(time.Second))
		r.Pass(w)
	case chance(30):
		s.count("throttled request")
		st.Fail(w, http.StatusServiceUnavailable, "SlowDown")
	case chance(40):
		s.count("lost answer")
		r.Answer()
		st.HangUp()
	case r.Call == "list" && chance(40):
		s.count("listing cut off")
		answer := r.Answer()
		st.Relay(w, answer, answer.Body.Bytes()[:below(answer.Body.Len()+1)])
	case r.Call == "list" && !r.URL.Query().Has("delimiter") && chance(5):
		s.count("listing that omits keys")
		answer := r.Answer()
		st.Relay(w, answer, listedObject.ReplaceAllFunc(answer.Body.Bytes(), func(entry []byte) []byte {
			if chance(10) {
				return nil
			}
			return entry
		}))
	default:
		r.Pass(w)
	}
}
