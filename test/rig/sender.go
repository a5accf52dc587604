package rig

import (
	"crypto/ed25519"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/client"
	"aegis/gate/wire"
)

// Sender is an enrolled key, whose files are NAME.key and NAME.pub in the robot's folder.
type Sender struct {
	Name  string
	Key   ed25519.PrivateKey
	robot *Robot
	seq   int
}

// Enrol makes a key, and enrols it with the rights.
func (r *Robot) Enrol(name string, rights ...string) *Sender {
	r.T.Helper()
	r.Aegis("keygen", name).Want(0)
	r.Aegis("enrol", name+".pub", "--may", strings.Join(rights, ",")).Want(0)
	key, err := auth.ReadPrivateKey(r.Path(name + ".key"))
	Must(r.T, err)
	return &Sender{Name: name, Key: key, robot: r}
}

// Client returns the Go client with this key, verifying its receipts.
func (s *Sender) Client() *client.Remote {
	r := s.robot
	r.T.Helper()
	remote, err := client.Dial(client.Options{
		Broker: broker.Options{URL: r.Broker.URL()}, Robot: r.Name, Name: s.Name, Key: s.Key, Identity: new(r.Identity()),
	})
	Must(r.T, err)
	r.T.Cleanup(remote.Close)
	return remote
}

// Flags returns the command line's flags for going through the broker with this key.
func (s *Sender) Flags(args ...string) []string {
	return append(args, "--broker", s.robot.Broker.URL(), "--robot", s.robot.Name, "--key", s.robot.Path(s.Name+".key"))
}

// Token signs a JSON body as a stranger would, with a JWT library. The body's own members win over the four claims.
func (s *Sender) Token(kind wire.Kind, nonce, body string) string {
	t := s.robot.T
	t.Helper()
	s.seq++
	claims := map[string]any{"iss": s.Name, "aud": wire.Topic(s.robot.Name, kind), "nonce": nonce, "seq": float64(s.seq)}
	Must(t, json.Unmarshal([]byte(body), &claims))
	token, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims(claims)).SignedString(s.Key)
	Must(t, err)
	return token
}
