//go:build e2e

package soak

import (
	"context"
	"fmt"
	"slices"
	"time"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const (
	pushers = 4
	// nightly is the one repository whose tags expire.
	nightly = "nightly"
)

// pusher is one client. It has tags of its own, but shares repositories and base layers with the other pushers.
type pusher struct {
	*soak
	id, made int
	scratch  string
	// tags holds the image that each tag must pull. There are several candidates after a push whose outcome is unknown.
	tags map[place][]st.Content
	// left lists the images that have lost their tag, earliest first.
	left []departure
}

type place struct{ repo, tag string }

type departure struct {
	place
	image st.Content
	at    time.Time
}

func newPusher(s *soak, id int) *pusher {
	return &pusher{soak: s, id: id, scratch: s.t.TempDir(), tags: map[place][]st.Content{}}
}

func (p *pusher) loop(ctx context.Context) {
	for ctx.Err() == nil {
		p.step()
	}
	for at := range p.tags {
		p.verify(at)
	}
}

func (p *pusher) step() {
	at := place{[]string{"team", "team/app"}[below(2)], fmt.Sprint("p", p.id, "-", below(3))}
	// ripe is the first image that is not garbage yet. It becomes garbage at about the time when it is pushed again.
	ripe := slices.IndexFunc(p.left, func(d departure) bool { return time.Since(d.at) < grace+upTo(grace/10) })
	switch n := below(10); {
	case n < 4 && ripe > 0:
		p.revive(p.left[ripe-1])
	case n < 6 && len(p.left) > 0: // a rollback
		p.revive(p.left[len(p.left)-1])
	case n < 7 && len(p.left) > 0: // most likely collected, and from another repository
		p.tag(at, p.left[below(len(p.left))].image)
	case n == 7:
		p.push(place{nightly, fmt.Sprint("p", p.id, "-", p.made)}, p.newImage())
	case n == 8: // repositories that empty and fill again
		p.push(place{fmt.Sprint("team/fleeting-", below(20)), ""}, p.newImage())
	default:
		p.tag(at, p.newImage())
	}
}

// revive pushes an image again, or a new manifest of the same content, as a cached build does.
func (p *pusher) revive(d departure) {
	if p.made++; chance(2) {
		d.image = d.image.With("annotations", map[string]string{"build": fmt.Sprint(p.made)})
	}
	p.tag(d.place, d.image)
}

func (p *pusher) newImage() st.Content {
	p.made++
	image := st.Image(fmt.Sprint(p.id, "/", p.made), st.Layer(fmt.Sprint("base ", below(30))))
	if chance(4) {
		return st.Index(image, st.Image(fmt.Sprint(p.id, "/", p.made, "/arm64")))
	}
	return image
}

func (p *pusher) tag(at place, image st.Content) {
	p.verify(at)
	if !p.push(at, image) {
		if p.tags[at] != nil {
			p.tags[at] = append(p.tags[at], image)
		}
		return
	}
	p.left = slices.DeleteFunc(p.left, func(d departure) bool { return d.image.Digest == image.Digest })
	if before := p.tags[at]; before != nil && before[0].Digest != image.Digest {
		p.left = append(p.left[max(0, len(p.left)-200):], departure{at, before[0], time.Now()})
	}
	p.tags[at] = []st.Content{image}
}

// push reports whether the registry acknowledged the image.
func (p *pusher) push(at place, image st.Content) bool {
	send, count := p.pushWithCrane, &p.byCrane
	if p.id == 0 {
		send, count = p.pushWithSkopeo, &p.bySkopeo
	}
	began := time.Now()
	err := send(at, image)
	switch {
	case err == nil:
		count.Add(1)
	case time.Since(began) > grace: // the promise covers only pushes that are shorter than the minimum age
		p.slow.Add(1)
	default:
		p.failed.add("pushing %v: %v", at, err)
		time.Sleep(10 * time.Millisecond) // leave the processor to a gate that is starting
	}
	return err == nil
}

// verify tries more than once, because Distribution 2.8 empties a link for a moment when it rewrites it.
func (p *pusher) verify(at place) {
	var err error
	for attempt := range 5 {
		time.Sleep(time.Duration(attempt) * 50 * time.Millisecond)
		for _, image := range p.tags[at] {
			if err = st.Pull(p.direct, at.repo, at.tag, image); err == nil {
				return
			}
		}
		if err == nil {
			return
		}
	}
	p.broken.add("%s:%s: %v", at.repo, at.tag, err)
	delete(p.tags, at)
}
