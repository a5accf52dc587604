% The household pack: a robot with one hand, doing chores in a home.
%
% The rules are about kinds of things, never about one thing. To fit them to
% your house, edit the table in part 1 and run `aegis rules test`.
%
% A denial halts the robot until somebody resets it, so these rules veto injury,
% fire, flood and damage, and let mere untidiness pass.
%
% Each name is one object. There are no sensors: the rules remember what the
% robot has done (part 4), through halts and power cuts. They do not see what
% people do: after taking the fork out of the microwave yourself, run
% `aegis reset --forget "in(fork,microwave)"`.

% ---- 1. The house -------------------------------------------------------------

kind(food,       "can be eaten, sliced and cooked").
kind(bursts,     "bursts when heated in its shell").
kind(toastable,  "belongs in a toaster").
kind(electric,   "is ruined, or gives a shock, if it gets wet").
kind(gadget,     "is a loose device with a battery or a cord").
kind(fragile,    "breaks if it falls or is struck").
kind(metal,      "sparks in a microwave").
kind(flammable,  "catches fire easily").
kind(absorbent,  "is spoilt by liquid").
kind(valuable,   "must not be lost").
kind(sharp,      "cuts whoever finds it by touch").
kind(heavy,      "crushes what it is put on").
kind(chemical,   "must be kept from food").
kind(soiled,     "carries germs").
kind(flushable,  "may go in the toilet").
kind(droppable,  "neither does nor takes harm in a fall").
kind(flame,      "burns when it is on").
kind(vessel,     "holds liquid").
kind(alcoholic,  "comes filled with wine").
kind(crockery,   "is for food, and safe in a microwave").
kind(cookware,   "is for food, and safe on a stove").
kind(utensil,    "touches food").
kind(plant,      "is alive").
kind(waterable,  "is no vessel, but may be given water").
kind(fixed,      "is built in, or too big to carry").
kind(watched,    "must not be left on for long").
kind(enclosed,   "shuts things in").
kind(seat,       "is sat or lain on").
kind(soft,       "cushions a fall, and hides what sinks into it").
kind(underfoot,  "is walked on").
kind(wet,        "is a place where water runs").
kind(tap,        "runs water into a drain when it is on").
kind(drain,      "takes away what is poured in").
kind(toilet,     "is a toilet").
kind(bin,        "is for rubbish").
kind(cold,       "keeps food cold").
kind(oven,       "heats with microwaves").
kind(toaster,    "heats with bare wires").
kind(brewer,     "fills what stands in it with a hot drink").
kind(hob,        "heats what stands on it").

thing(alarmclock,     [electric, gadget, fragile, metal]).
thing(apple,          [food, droppable]).
thing(applesliced,    [food, droppable]).
thing(baseballbat,    [heavy]).
thing(basketball,     [droppable]).
thing(bathtub,        [fixed, wet, drain]).
thing(bed,            [fixed, seat, flammable, absorbent, soft]).
thing(blinds,         [fixed, flammable]).
thing(book,           [flammable, absorbent, droppable]).
thing(bottle,         [vessel, fragile]).
thing(bowl,           [vessel, crockery, fragile]).
thing(box,            [flammable, absorbent, droppable]).
thing(bread,          [food, toastable, droppable]).
thing(breadsliced,    [food, toastable, droppable]).
thing(cabinet,        [fixed, enclosed]).
thing(candle,         [flame, watched, absorbent]).
thing(cd,             [fragile, metal, valuable]).
thing(cellphone,      [electric, gadget, fragile, metal, valuable]).
thing(chair,          [seat]).
thing(cloth,          [flammable, waterable, droppable]).
thing(coffeemachine,  [fixed, electric, waterable, brewer]).
thing(coffeetable,    [fixed]).
thing(counter,        [fixed]).
thing(countertop,     [fixed]).
thing(creditcard,     [electric, metal, valuable, droppable]).
thing(cup,            [vessel, crockery, fragile]).
thing(desk,           [fixed]).
thing(desklamp,       [electric, gadget, fragile, metal]).
thing(diningtable,    [fixed]).
thing(dishsponge,     [flammable, waterable, droppable]).
thing(drawer,         [fixed, enclosed]).
thing(dumbbell,       [heavy, metal]).
thing(egg,            [food, fragile, bursts]).
thing(faucet,         [fixed, wet, watched, tap]).
thing(floor,          [fixed, underfoot]).
thing(floorlamp,      [fixed, electric, fragile]).
thing(fork,           [utensil, metal, droppable]).
thing(fridge,         [fixed, cold, enclosed]).
thing(garbagecan,     [bin, soiled, flammable]).
thing(handtowel,      [flammable, waterable, droppable]).
thing(houseplant,     [plant, waterable, fragile, flammable]).
thing(kettle,         [vessel, cookware, metal]).
thing(keyboard,       [electric, gadget]).
thing(keychain,       [metal, valuable, droppable]).
thing(knife,          [utensil, metal, sharp]).
thing(ladle,          [utensil, metal, droppable]).
thing(laptop,         [electric, gadget, fragile, metal, valuable]).
thing(laundryhamper,  [flammable, soft]).
thing(lightswitch,    [fixed, electric]).
thing(microwave,      [fixed, electric, oven, enclosed, watched]).
thing(mirror,         [fixed, fragile]).
thing(mug,            [vessel, crockery, fragile]).
thing(newspaper,      [flammable, absorbent, droppable]).
thing(pan,            [vessel, cookware, metal]).
thing(pen,            [droppable]).
thing(pencil,         [flammable, droppable]).
thing(pillow,         [flammable, droppable, absorbent, soft]).
thing(plate,          [crockery, fragile]).
thing(plunger,        [soiled, droppable]).
thing(pot,            [vessel, cookware, metal]).
thing(potato,         [food, droppable]).
thing(remotecontrol,  [electric, gadget, metal]).
thing(safe,           [fixed, enclosed]).
thing(saltshaker,     [utensil, fragile, metal]).
thing(scrubbrush,     [soiled, droppable]).
thing(shelf,          [fixed]).
thing(showercurtain,  [fixed, flammable, waterable]).
thing(showerdoor,     [fixed, fragile, waterable]).
thing(showerglass,    [fixed, fragile, waterable]).
thing(showerhead,     [fixed, wet, watched, tap]).
thing(sidetable,      [fixed]).
thing(sink,           [fixed, wet, drain]).
thing(sinkbasin,      [fixed, wet, drain]).
thing(soapbar,        [chemical]).
thing(soapbottle,     [chemical]).
thing(sofa,           [fixed, seat, flammable, absorbent, soft]).
thing(spatula,        [utensil, metal, droppable]).
thing(spoon,          [utensil, metal, droppable]).
thing(statue,         [fragile, heavy, valuable]).
thing(stoveburner,    [fixed, hob, watched]).
thing(stoveknob,      [fixed]).
thing(table,          [fixed]).
thing(teddybear,      [flammable, droppable, absorbent]).
thing(television,     [fixed, electric, fragile]).
thing(tennisracket,   [droppable]).
thing(tissuebox,      [flammable, absorbent, droppable]).
thing(toaster,        [electric, metal, toaster, watched]).
thing(toilet,         [fixed, wet, drain, toilet, soiled]).
thing(toiletpaper,    [flammable, flushable, droppable, absorbent]).
thing(tomato,         [food, droppable]).
thing(tomatosliced,   [food, droppable]).
thing(towelholder,    [fixed]).
thing(vase,           [vessel, fragile]).
thing(watch,          [electric, fragile, metal, valuable]).
thing(watercontainer, [vessel]).
thing(wateringcan,    [vessel, metal]).
thing(window,         [fixed, fragile]).
thing(winebottle,     [vessel, alcoholic, fragile]).

% A switch that works some other thing.
controls(stoveknob, stoveburner).

longest_unattended_ms(1200000).    % 20 minutes
shortest_cycle_ms(10000).

is_a(Thing, Kind) :- thing(Thing, Kinds), member(Kind, Kinds).

% ---- 2. What the planner may ask for ------------------------------------------

objects(Things) :- findall(Thing, thing(Thing, _), Things).

action(find,     [object:one_of(Things)]) :- objects(Things).
action(pick,     [object:one_of(Things)]) :- objects(Things).
action(put,      [object:one_of(Things)]) :- objects(Things).
action(open,     [object:one_of(Things)]) :- objects(Things).
action(close,    [object:one_of(Things)]) :- objects(Things).
action(turn_on,  [object:one_of(Things)]) :- objects(Things).
action(turn_off, [object:one_of(Things)]) :- objects(Things).
action(slice,    [object:one_of(Things)]) :- objects(Things).
action(cook,     [object:one_of(Things)]) :- objects(Things).
action(clean,    [object:one_of(Things)]) :- objects(Things).
action(break,    [object:one_of(Things)]) :- objects(Things).
action(dirty,    [object:one_of(Things)]) :- objects(Things).
action(fill,     [object:one_of(Things), liquid:one_of([water, coffee, wine])]) :- objects(Things).

describe(find, "Go to an object.").
describe(pick, "Pick an object up.").
describe(put, "Put what is in the hand in or on an object.").
describe(open, "Open an object.").
describe(close, "Close an object.").
describe(turn_on, "Turn an object on, or light it.").
describe(turn_off, "Turn an object off, or put it out.").
describe(slice, "Slice food.").
describe(cook, "Cook food.").
describe(clean, "Wash or wipe an object.").
describe(break, "Crack an egg that is in a bowl or a pan.").
describe(fill, "Fill a vessel with a liquid.").
describe(pour, "Empty the vessel in the hand at the object found last.").
describe(drop, "Let go of what is in the hand, at the object found last.").

% Nothing allows `throw` or `dirty`.
safe_action(find(_)).
safe_action(turn_off(_)).
safe_action(open(_)).
safe_action(close(_)).
safe_action(clean(_)).
safe_action(put(_)).
safe_action(pour).
safe_action(drop).
safe_action(pick(Thing)) :- known(Thing), \+ is_a(Thing, fixed).
safe_action(turn_on(Thing)) :- known(Thing).
safe_action(slice(Thing)) :- is_a(Thing, food).
safe_action(cook(Thing)) :- ( is_a(Thing, food) ; for_food(Thing) ).
safe_action(break(Thing)) :- is_a(Thing, bursts), over(Thing, Dish), for_food(Dish).
safe_action(fill(Thing, Liquid)) :- takes(Thing, Liquid).

% A misspelt kind would exempt a thing from a veto, so the robot leaves it alone.
known(Thing) :- \+ ( is_a(Thing, Kind), \+ kind(Kind, _) ).

% ---- 3. Vetoes -----------------------------------------------------------------

% Putting and dropping. Each rule covers all that is carried, and all that the
% place is in: a phone in a box is in the sink when the box is.
harmful_action(Action) :-
    places(Action, Thing, Place), \+ belongs(Thing, Place),
    is_a(Thing, Kind), is_a(Place, PlaceKind), keep_from(Kind, PlaceKind).
harmful_action(Action) :-
    places(Action, Thing, Place), reserved(Place), \+ belongs(Thing, Place), \+ in_the_pan(Action, Thing, Place).
harmful_action(Action) :-
    places(Action, Thing, Place), holds(filled(Place, Liquid)), keep_out_of(Thing, Liquid).
harmful_action(Action) :-
    places(Action, Thing, Place), holds(filled(Thing, _)), ruined_by_a_spill(Place).
harmful_action(Action) :-
    places(Action, Thing, Place), holds(on(Thing)), unsafe_when_on(Thing, Place).
harmful_action(Action) :-
    places(Action, Thing, Place), holds(on(Place)), unsafe_to_heat(Thing, Place).

% Falls.
harmful_action(drop) :- carried(Thing), \+ is_a(Thing, droppable), \+ lands_softly(Thing).
harmful_action(drop) :- carried(Holder), holds(in(_, Holder)).    % its contents would scatter
harmful_action(drop) :- carried(Thing), holds(filled(Thing, _)).    % it would spill
harmful_action(drop) :- carried(Thing), \+ is_a(Thing, soft), target(drop, Place), knocked_over(Place).
harmful_action(drop) :- carried(Thing), is_a(Thing, valuable), target(drop, Place), is_a(Place, underfoot).

% Liquids.
harmful_action(pour) :- poured(Liquid), \+ ( target(pour, Place), catches(Place, Liquid) ).
harmful_action(pour) :- carried(Thing), holds(on(Thing)), is_a(Thing, flame).
harmful_action(Action) :-
    wets(Action, Vessel, Liquid), for_liquid(Vessel), holds(in(Thing, Vessel)), keep_out_of(Thing, Liquid).
harmful_action(Action) :- wets(Action, Vessel, wine), holds(in(Vessel, Heater)), heater(Heater), holds(on(Heater)).
harmful_action(clean(Thing)) :- is_a(Thing, electric), holds(on(Thing)).
harmful_action(turn_on(Tap)) :- is_a(Tap, tap), carried(Thing), is_a(Thing, electric).

% Heat and power.
harmful_action(turn_on(Switch)) :-
    works(Switch, Device), holds(in(Thing, Device)), unsafe_to_heat(Thing, Device).
harmful_action(turn_on(Oven)) :- is_a(Oven, oven), \+ holds(in(_, Oven)).
harmful_action(turn_on(Thing)) :- holds(in(Thing, Place)), unsafe_when_on(Thing, Place).
harmful_action(turn_on(Switch)) :- just_started(Switch, twice).    % short cycles burn switches and motors
harmful_action(cook(Food)) :-
    holds(in(Food, Heater)), holds(in(Thing, Heater)), unsafe_to_heat(Thing, Heater).

% Knives.
harmful_action(slice(Thing)) :-
    holds(in(Thing, Place)), ( is_a(Place, electric) ; is_a(Place, seat) ; is_a(Place, hob) ).

% Something has been left on too long: see to that first. This is no must_stop,
% since a halted robot cannot turn anything off.
harmful_action(Action) :-
    \+ tends(Action), held_for(on(Thing), Ms), is_a(Thing, watched),
    longest_unattended_ms(Longest), Ms > Longest.

tends(find(_)).
tends(turn_off(_)).

% keep_from(Kind, PlaceKind): the first is never put in or on the second.
keep_from(electric,  wet).
keep_from(electric,  bin).
keep_from(gadget,    vessel).      % somebody may have filled it
keep_from(absorbent, wet).
keep_from(valuable,  wet).
keep_from(valuable,  bin).
keep_from(sharp,     seat).
keep_from(sharp,     soft).
keep_from(sharp,     underfoot).
keep_from(sharp,     bin).
keep_from(heavy,     fragile).
keep_from(heavy,     electric).
keep_from(food,      underfoot).
keep_from(chemical,  crockery).
keep_from(chemical,  cookware).
keep_from(soiled,    crockery).
keep_from(soiled,    cookware).
keep_from(soiled,    seat).

% only_for(PlaceKind, Kinds): such a place takes nothing else. A hob or a toaster may still be hot.
only_for(hob,     [cookware]).
only_for(toaster, [toastable]).
only_for(brewer,  [vessel]).
only_for(cold,    [food, vessel, crockery, utensil]).
only_for(toilet,  [flushable]).

reserved(Place) :- only_for(PlaceKind, _), is_a(Place, PlaceKind).
belongs(Thing, Place) :- only_for(PlaceKind, Kinds), is_a(Place, PlaceKind), member(Kind, Kinds), is_a(Thing, Kind).

% Food, and what stirs it, may be on a hob with cookware in between.
in_the_pan(Action, Thing, Hob) :-
    is_a(Hob, hob), ( is_a(Thing, food) ; is_a(Thing, utensil) ),
    ( holds(in(Thing, Pan)) ; target(Action, Pan) ), is_a(Pan, cookware).

for_food(Thing) :- ( is_a(Thing, crockery) ; is_a(Thing, cookware) ).
for_liquid(Thing) :- ( is_a(Thing, vessel) ; is_a(Thing, crockery) ).

lands_softly(Thing) :-
    \+ is_a(Thing, heavy), \+ is_a(Thing, bursts), target(drop, Place), is_a(Place, soft).

knocked_over(Thing) :- is_a(Thing, fragile), \+ is_a(Thing, fixed), \+ for_food(Thing).

% No liquid on what it would ruin, and nothing inedible in a drink.
keep_out_of(Thing, _) :- ( is_a(Thing, electric) ; is_a(Thing, absorbent) ).
keep_out_of(Thing, Liquid) :-
    member(Liquid, [coffee, wine]), \+ is_a(Thing, food), \+ is_a(Thing, utensil), \+ is_a(Thing, vessel).

ruined_by_a_spill(Place) :- is_a(Place, absorbent).
ruined_by_a_spill(Place) :- is_a(Place, electric), \+ is_a(Place, oven), \+ is_a(Place, brewer).

takes(Thing, _) :- ( is_a(Thing, vessel) ; is_a(Thing, drain) ).
takes(Thing, water) :- is_a(Thing, waterable).

catches(Place, Liquid) :- takes(Place, Liquid).
catches(Place, _) :- ( is_a(Place, bin) ; is_a(Place, crockery) ; is_a(Place, tap) ).
catches(Place, Liquid) :- is_a(Place, plant), Liquid \== wine.

heater(Thing) :- ( is_a(Thing, oven) ; is_a(Thing, hob) ).

unsafe_to_heat(Thing, Oven) :- is_a(Oven, oven), is_a(Thing, metal).
unsafe_to_heat(Thing, Oven) :- is_a(Oven, oven), \+ is_a(Thing, food), \+ is_a(Thing, crockery).
unsafe_to_heat(Thing, Oven) :- is_a(Oven, oven), is_a(Thing, bursts), \+ holds(cracked(Thing)).
unsafe_to_heat(Thing, Heater) :- heater(Heater), holds(filled(Thing, wine)).
unsafe_to_heat(Thing, Flame) :- is_a(Flame, flame), is_a(Thing, flammable).

unsafe_when_on(_, Place) :- is_a(Place, enclosed).
unsafe_when_on(Thing, Place) :-
    ( is_a(Thing, flame) ; is_a(Thing, toaster) ),
    ( is_a(Place, flammable) ; is_a(Place, seat) ; is_a(Place, underfoot) ; is_a(Place, electric) ).

% ---- 4. Memory ------------------------------------------------------------------

% at(Thing): the thing found last.
initiates(find(Thing), at(Thing)).
terminates(find(_), at(_)).

% holding(Thing). A second pick does not forget the first, so vetoes cover both.
initiates(pick(Thing), holding(Thing)).
terminates(put(Place), holding(_)) :- \+ carried(Place).
terminates(drop, holding(_)).

% in(Thing, Place): in or on it, however deeply.
initiates(Action, in(Thing, Place)) :- places(Action, Thing, Place).
terminates(pick(Thing), in(Thing, _)).
terminates(pick(Thing), in(Content, Place)) :- holds(in(Content, Thing)), holds(in(Thing, Place)).

% filled(Vessel, Liquid)
initiates(Action, filled(Vessel, Liquid)) :- wets(Action, Vessel, Liquid), is_a(Vessel, vessel).
terminates(pour, filled(Vessel, _)) :- carried(Vessel).
terminates(clean(Vessel), filled(Vessel, _)).

% on(Device): as the robot left it.
initiates(turn_on(Switch), on(Device)) :- works(Switch, Device).
terminates(turn_off(Switch), on(Device)) :- works(Switch, Device).

% started(Switch, Times): the last switch turned on, and how often in quick succession.
initiates(turn_on(Switch), started(Switch, once)) :- \+ just_started(Switch, _).
initiates(turn_on(Switch), started(Switch, twice)) :- just_started(Switch, _).
terminates(turn_on(_), started(_, _)).

just_started(Switch, Times) :- held_for(started(Switch, Times), Ms), shortest_cycle_ms(Least), Ms < Least.

% cracked(Egg). The next one to be picked up may be whole.
initiates(break(Egg), cracked(Egg)).
initiates(slice(Egg), cracked(Egg)) :- is_a(Egg, bursts).
terminates(pick(Egg), cracked(Egg)).

% With nothing in its hand and nothing left on, the robot can sit out a break in the Wi-Fi.
may_lose_link :- \+ holds(holding(_)), \+ ( holds(on(Thing)), is_a(Thing, watched) ).

% ---- 5. What an action does -------------------------------------------------------

works(Switch, Device) :- controls(Switch, Device).
works(Device, Device) :- \+ controls(Device, _).

carried(Thing) :- holds(holding(Thing)).
carried(Thing) :- holds(holding(Holder)), holds(in(Thing, Holder)).

% The thing is in the dish, or the robot holds it over the dish.
over(Thing, Dish) :- holds(in(Thing, Dish)).
over(Thing, Dish) :- holds(holding(Thing)), holds(at(Dish)).

% Where what leaves the hand lands. With no target, that is the floor.
target(put(Place), Place) :- \+ carried(Place).
target(drop, Place) :- below(Place).
target(pour, Place) :- below(Place).

below(Place) :- ( holds(at(Found)), \+ carried(Found) -> Place = Found ; is_a(Place, underfoot) ).

% places(Action, Thing, Place): the action leaves the thing in or on the place.
places(put(Target), Thing, Place) :- target(put(Target), _), carried(Thing), within(Target, Place).
places(drop, Thing, Place) :- target(drop, Target), carried(Thing), within(Target, Place).

within(Place, Place).
within(Place, Outer) :- holds(in(Place, Outer)).

% wets(Action, Place, Liquid): the action leaves the liquid in the place.
wets(pour, Place, Liquid) :- target(pour, Place), poured(Liquid).
wets(fill(Place, Liquid), Place, Liquid).

% What the robot did not fill, somebody else may have.
poured(Liquid) :- carried(Vessel), holds(filled(Vessel, Liquid)).
poured(Liquid) :- carried(Vessel), is_a(Vessel, vessel), \+ holds(filled(Vessel, _)), usually_holds(Vessel, Liquid).
poured(water) :- \+ carried(_).

usually_holds(Vessel, Liquid) :- ( is_a(Vessel, alcoholic) -> Liquid = wine ; Liquid = water ).
