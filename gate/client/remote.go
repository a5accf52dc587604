package client

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/gate/broker"
	"aegis/gate/wire"
	"aegis/journal/receipt"
)

// Options say how to reach a robot through a broker.
type Options struct {
	Broker broker.Options
	Robot  string
	// Name and Key are an enrolled key. Without them messages go unsigned, which is enough to stop and to watch.
	Name string
	Key  ed25519.PrivateKey
	// Identity, if set, is what each receipt and each halt's proof must verify against.
	Identity *receipt.Identity
}

// remoteLink is a connection to a broker, and what has been heard on it.
type remoteLink struct {
	Options
	verifier *receipt.Verifier
	hangUp   context.CancelFunc
	kept     sync.WaitGroup
	// recatalogued holds a token from when a catalogue comes until somebody takes notice.
	recatalogued chan struct{}

	// All readings have one id, under which their refusals come.
	readingID       string
	refusedReadings <-chan wire.Event

	// sending keeps seq in the order of publication.
	sending sync.Mutex
	seq     int64

	mu sync.Mutex
	// news is closed, and replaced, when a field below changes, other than by a verdict's nonce.
	news          chan struct{}
	conn          *broker.Conn
	connectedOnce bool
	trouble       error
	latest        wire.Status
	latestAt      time.Time // zero if latest was retained, and so may be old
	catalogue     *wire.Catalogue
	nonce         string
	nonceAt       time.Time
	waiting       map[string]chan wire.Event
	watchers      map[chan wire.Event]struct{}
}

// Remote is a Client that goes through a broker.
type Remote struct {
	Client
	link   *remoteLink
	trying sync.Mutex
}

// Dial returns a client that connects in the background, and again whenever it has to.
func Dial(o Options) (*Remote, error) {
	if err := wire.CheckRobotName(o.Robot); err != nil {
		return nil, err
	}
	dialer, err := broker.NewDialer(o.Broker)
	if err != nil {
		return nil, err
	}
	l := &remoteLink{
		Options: o, news: make(chan struct{}), recatalogued: make(chan struct{}, 1),
		waiting: map[string]chan wire.Event{}, watchers: map[chan wire.Event]struct{}{},
	}
	l.readingID = newID()
	l.refusedReadings, _ = l.expect(l.readingID)
	if o.Identity != nil {
		if o.Identity.Robot != o.Robot {
			return nil, fmt.Errorf("the identity is that of %q, not of %q", o.Identity.Robot, o.Robot)
		}
		if l.verifier, err = receipt.NewVerifier(*o.Identity); err != nil {
			return nil, err
		}
	}

	session := listenTo([]string{o.Robot}, l.hear)
	session.Topics[wire.Topic(o.Robot, wire.TopicCatalogue)] = 0
	var ctx context.Context
	ctx, l.hangUp = context.WithCancel(context.Background())
	l.kept.Go(func() {
		dialer.Keep(ctx, session, func(conn *broker.Conn) {
			l.update(func() { l.conn, l.connectedOnce, l.trouble = conn, true, nil })
			outlast(ctx, conn)
			l.update(func() { l.conn, l.nonce = nil, "" })
		}, func(err error) { l.update(func() { l.trouble = err }) })
	})
	return &Remote{Client: Client{l}, link: l}, nil
}

// Catalogue returns the actions that the robot's rules could allow.
func (r *Remote) Catalogue(ctx context.Context) (catalogue wire.Catalogue, err error) {
	err = r.link.await(ctx, func() bool {
		if r.link.catalogue != nil {
			catalogue = *r.link.catalogue
		}
		return r.link.catalogue != nil
	})
	return catalogue, err
}

// CatalogueChanged tells one receiver that a catalogue has come, as one does each time the gate or this client connects.
func (r *Remote) CatalogueChanged() <-chan struct{} { return r.link.recatalogued }

// heard returns the last status, however old, and the connection if there is one.
func (l *remoteLink) heard() (wire.Status, *broker.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest, l.conn
}

// expect keeps the first few answers that have the id, until forget.
func (l *remoteLink) expect(id string) (answers <-chan wire.Event, forget func()) {
	kept := make(chan wire.Event, 4)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting[id] = kept
	return kept, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiting, id)
	}
}

func (l *remoteLink) hasMetGate() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connectedOnce && l.latest.State != ""
}

func (l *remoteLink) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.news)
	l.news = make(chan struct{})
}

// await waits until the link is connected and ready, which it calls under the lock, holds.
// It gives up when ctx ends or an attempt to connect fails.
func (l *remoteLink) await(ctx context.Context, ready func() bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for known := l.trouble; l.conn == nil || !ready(); {
		if l.trouble != nil && l.trouble != known { //nolint:errorlint // the very failure that was there before
			return l.trouble
		}
		news := l.news
		l.mu.Unlock()
		select {
		case <-news:
			l.mu.Lock()
		case <-ctx.Done():
			l.mu.Lock()
			if l.trouble != nil {
				return l.trouble
			}
			return fmt.Errorf("nothing was heard from %s through %s; check the robot's name, and that its gate is running", l.Robot, l.Broker.URL)
		}
	}
	return nil
}

func (l *remoteLink) hear(m broker.Message) {
	if path.Base(m.Topic()) == wire.TopicCatalogue {
		l.hearCatalogue(m.Payload())
		return
	}
	switch event, ok := decode(m); {
	case !ok:
	case event.Status != nil:
		l.hearStatus(*event.Status, m.Retained())
	default:
		l.hearEvent(event)
	}
}

func (l *remoteLink) hearCatalogue(payload []byte) {
	var catalogue wire.Catalogue
	if json.Unmarshal(payload, &catalogue) != nil {
		return
	}
	l.update(func() { l.catalogue = &catalogue })
	select {
	case l.recatalogued <- struct{}{}:
	default:
	}
}

func (l *remoteLink) hearStatus(status wire.Status, retained bool) {
	l.update(func() {
		l.latest, l.latestAt, l.nonce, l.nonceAt = status, time.Now(), status.Nonce, time.Now()
		if retained {
			l.latestAt = time.Time{}
		}
		l.tellWatchersLocked(wire.Event{Type: wire.EventStatus, Status: &status})
	})
}

func (l *remoteLink) hearEvent(event wire.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.Nonce != "" {
		l.nonce, l.nonceAt = event.Nonce, time.Now()
	}
	if asker, ok := l.waiting[event.ID]; ok && event.Type != wire.EventDone {
		select {
		case asker <- event:
		default:
		}
	}
	l.tellWatchersLocked(event)
}

func (l *remoteLink) tellWatchersLocked(event wire.Event) {
	for watcher := range l.watchers {
		select {
		case watcher <- event:
		default:
			l.dropWatcherLocked(watcher)
		}
	}
}

func (l *remoteLink) dropWatcherLocked(watcher chan wire.Event) {
	if _, ok := l.watchers[watcher]; ok {
		delete(l.watchers, watcher)
		close(watcher)
	}
}

func (l *remoteLink) watch(ctx context.Context) (<-chan wire.Event, error) {
	watcher := make(chan wire.Event, watchQueue)
	l.update(func() { l.watchers[watcher] = struct{}{} })
	context.AfterFunc(ctx, func() { l.update(func() { l.dropWatcherLocked(watcher) }) })
	return watcher, nil
}

// status waits for a live one, since a retained one may be the last word of a gate that is cut off.
func (l *remoteLink) status(ctx context.Context) (status wire.Status, err error) {
	asked := time.Now()
	err = l.await(ctx, func() bool {
		status = l.latest
		return l.latestAt.After(asked) || status.State == wire.Offline
	})
	return status, err
}

func (l *remoteLink) close() {
	l.hangUp()
	l.kept.Wait()
}
