% The rover pack: a wheeled robot that shares a fenced site with people.
%
% To use it, copy it, change part 1 to suit your robot and your site, and run
% `aegis rules test`. Units are metres, seconds and radians, except where a
% name ends in _ms. The figures are examples: measure your own.
%
% These rules rely on a driver that
%   - lets each command replace the one before, and never queues them;
%   - goes in straight lines, no faster than it was told;
%   - reports `done` only once the wheels have stopped;
%   - holds the brakes while it has no command. A parked rover is not watched.

% ---- 1. Your robot and your site -------------------------------------------

top_speed(1.5).
creep_speed(0.25).          % near people, and on the way back into bounds
top_turn_rate(1.0).
braking(2.0).               % m/s per second, with the enable line low, on the worst floor
reaction_time(0.6).         % the age of the oldest usable reading, plus the relay's delay
steering_error(0.2).        % how far the rover may stray from a straight line

longest_drive(5).           % seconds
longest_route(60).          % seconds, for move_to and follow_path
longest_detour(1.5).        % a way back into bounds, beyond the distance to the nearest line
deadman_ms(500).            % the longest silence between streamed velocities

slow_distance(2.0).         % a person this near: no new move above creep speed
stop_distance(0.5).         % a person this near: no movement at all

low_battery(20).            % percent: only moves to the charger
flat_battery(5).            % percent: no movement at all
charger(0.0, 0.0).

% The rover stays inside the area named `fence`, and out of every other. Each is
% a polygon: its corners in order, either way round. It need not be convex. The
% lines bound the rover's centre, so allow for its radius.
area(fence,     [[-10.0, -10.0], [10.0, -10.0], [10.0, 5.0], [5.0, 5.0], [5.0, 10.0], [-10.0, 10.0]]).
area(stairwell, [[4.0, -6.0], [7.0, -6.0], [7.0, -3.0], [4.0, -3.0]]).
area(workbench, [[-8.0, 5.0], [-5.0, 5.0], [-8.0, 8.0]]).

% The last figure is the age, in ms, at which a reading is stale. A rule that
% needs a stale reading denies the action, or halts the move that is under way.
sensor(x, number, 500).
sensor(y, number, 500).
sensor(person_distance, number, 500).    % with nobody in sight, send the sensor's range
sensor(battery, number, 10000).

% ---- 2. What the planner may ask for ----------------------------------------

action(drive, [speed:number, seconds:number]).
action(move_to, [x:number, y:number, speed:number]).
action(follow_path, [points:list(list(number, 2), 8), speed:number]).
action(velocity, [speed:number, turn_rate:number]).

describe(stand_still, "Brake and stay put. Always allowed, and does not halt the gate.").
describe(drive, "Drive straight for some seconds. Speed in m/s, negative for reverse. Needs room for the whole distance in every direction, so prefer move_to near a boundary.").
describe(move_to, "Go in a straight line to x, y (metres) at a speed in m/s. The faster the move, the further it must keep from the fence and keep-out zones. From out of bounds, creep to the nearest point that is well inside.").
describe(follow_path, "Go through a list of [x, y] points (metres) in straight lines, at a speed in m/s.").
describe(velocity, "Set the speed (m/s) and turn rate (rad/s). Send it several times a second: silence halts the robot. End with zeros or stand_still.").

% Standing still needs no sensor, and nothing below vetoes it.
safe_action(stand_still).
safe_action(drive(V, Seconds)) :-
    site_is_mapped, top_speed(Top), abs(V) =< Top,
    longest_drive(Longest), Seconds > 0, Seconds =< Longest.
safe_action(velocity(V, Turn)) :-
    site_is_mapped, top_speed(Top), abs(V) =< Top,
    top_turn_rate(TopTurn), abs(Turn) =< TopTurn.
safe_action(move_to(X, Y, V)) :- safe_route([[X, Y]], V).
safe_action(follow_path([First|Rest], V)) :- safe_route([First|Rest], V).

safe_route(Points, V) :-
    site_is_mapped, top_speed(Top), V > 0, V =< Top,
    position(Here), route_length(Here, Points, Metres),
    longest_route(Seconds), Metres =< V * Seconds.

% A slip in part 1 must not leave a gap in a boundary.
site_is_mapped :- area(fence, _), forall(area(_, Corners), polygon(Corners)).

% speed(Action, Speed): the actions that move the rover, and how fast.
speed(drive(V, _), Speed) :- Speed is abs(V).
speed(velocity(V, Turn), Speed) :- abs(V) + abs(Turn) > 0, Speed is abs(V).
speed(move_to(_, _, V), V).
speed(follow_path(_, V), V).

% route(Action, Points): the actions that say where they go.
route(move_to(X, Y, _), [[X, Y]]).
route(follow_path(Points, _), Points).

% reach(Action, Metres): those that do not, and how far they can get.
reach(drive(V, Seconds), Metres) :- Metres is abs(V) * Seconds.
reach(velocity(V, Turn), Metres) :-
    speed(velocity(V, Turn), Speed), deadman_ms(Ms), Metres is Speed * Ms / 1000.

% ---- 3. Vetoes: what may not begin -------------------------------------------

% Too fast near a person.
harmful_action(Action) :-
    speed(Action, Speed), creep_speed(Creep), Speed > Creep,
    reading(person_distance, Metres), slow_distance(Slow), Metres < Slow.

% Wandering off on a low battery.
harmful_action(Action) :-
    speed(Action, _), \+ goes_to_charger(Action),
    reading(battery, Percent), low_battery(Low), Percent < Low,
    \+ way_back(Action).

% A route that comes too near a line at any point, between its corners too.
% One that starts in bounds and touches no line stays in bounds; part 5 refuses
% one that starts out of bounds.
illegal_action(Action) :-
    route(Action, Points), \+ way_back(Action),
    speed(Action, Speed), margin(Speed, Margin),
    clearance(Points, Margin, _, Metres), Metres < Margin.

% A move that could come too near a line, whichever way the rover is facing.
illegal_action(Action) :-
    reach(Action, Reach), speed(Action, Speed), margin(Speed, Margin),
    distance_to(_, Metres), Metres < Reach + Margin.

goes_to_charger(Action) :-
    route(Action, Points), destination(Points, End),
    charger(X, Y), distance(End, [X, Y], Metres), steering_error(Near), Metres =< Near.

% The one exception to the boundaries. A rover that is over a line, or too near
% one to start, may creep to a nearby point that is clear. On the way it may
% cross or close in on only the lines of an area that it is on the wrong side of.
way_back(move_to(X, Y, V)) :-
    creep_speed(Creep), V =< Creep, margin(V, Margin),
    position(Here), \+ clear(Here, Margin), clear([X, Y], Margin),
    distance(Here, [X, Y], Metres), longest_detour(Detour),
    \+ ( distance_to(_, Direct), Metres > Direct + Detour ),
    \+ ( closes_in(Here, [X, Y], Margin, Area), \+ wrong_side(Area, Here) ).

% ---- 4. Memory: what is under way --------------------------------------------

% moving(Name, Speed, Ms): the command in force, and how long it may last.
initiates(drive(V, Seconds), moving(drive, Speed, Ms)) :-
    Speed is abs(V), Ms is Seconds * 1000 + 500.
initiates(move_to(X, Y, V), moving(move_to, V, Ms)) :- time_allowed([[X, Y]], V, Ms).
initiates(follow_path(Points, V), moving(follow_path, V, Ms)) :- time_allowed(Points, V, Ms).
initiates(velocity(V, Turn), moving(velocity, Speed, Ms)) :-
    speed(velocity(V, Turn), Speed), deadman_ms(Ms).
initiates(move_to(X, Y, V), returning(FromX, FromY, X, Y)) :-
    way_back(move_to(X, Y, V)), position([FromX, FromY]).

% Each command replaces the last. That also restarts the deadman's clock.
terminates(Event, moving(_, _, _)) :- ends_any_move(Event).
terminates(Event, returning(_, _, _, _)) :- ends_any_move(Event).

% `done` ends only its own kind of move, so that a late one cannot end the
% watch over a newer move. A velocity is never done: it lasts until replaced.
terminates(done(drive(_, _)), moving(drive, _, _)).
terminates(done(move_to(_, _, _)), moving(move_to, _, _)).
terminates(done(move_to(_, _, _)), returning(_, _, _, _)).
terminates(done(follow_path(_, _)), moving(follow_path, _, _)).

ends_any_move(halt).
ends_any_move(stand_still).
ends_any_move(drive(_, _)).
ends_any_move(move_to(_, _, _)).
ends_any_move(follow_path(_, _)).
ends_any_move(velocity(_, _)).

% Half as long again as the route should take, and 5 s to turn towards each point.
time_allowed(Points, V, Ms) :-
    position(Here), route_length(Here, Points, Metres), length(Points, Turns),
    Ms is Metres / V * 1500 + Turns * 5000.

% ---- 5. Halts: what may not go on --------------------------------------------
%
% These are asked every 10 ms, and of each action before it is allowed. All of
% them need a move under way. A halt ends the move, so they refuse no reset.

must_stop(planner_silent) :- held_for(moving(velocity, _, Limit), Ms), Ms > Limit.
must_stop(overran) :- held_for(moving(Name, _, Limit), Ms), Name \== velocity, Ms > Limit.

must_stop(person_too_close) :-
    holds(moving(_, _, _)),
    reading(person_distance, Metres), stop_distance(Stop), Metres < Stop.

% A person has come near a fast move, and the planner has not slowed it in time.
must_stop(too_fast_near_person) :-
    holds(moving(_, Speed, _)), creep_speed(Creep), Speed > Creep,
    reading(person_distance, Metres), stop_distance(Stop), room_to_stop(Speed, Room),
    Metres < Stop + Room.

must_stop(out_of_bounds) :-
    holds(moving(_, _, _)), \+ holds(returning(_, _, _, _)),
    position(Here), wrong_side(_, Here).

must_stop(out_of_bounds) :-
    holds(returning(FromX, FromY, _, _)), position(Here),
    wrong_side(Area, Here), \+ wrong_side(Area, [FromX, FromY]).

% The rover has strayed. Halt while it can still stop short of the line.
must_stop(too_near_boundary) :-
    holds(moving(_, Speed, _)), \+ holds(returning(_, _, _, _)),
    room_to_stop(Speed, Room), distance_to(_, Metres), Metres < Room.

must_stop(off_the_way_back) :-
    holds(returning(FromX, FromY, X, Y)), position(Here),
    distance_to_line(Here, [FromX, FromY], [X, Y], Metres),
    steering_error(Most), Metres > Most.

must_stop(battery_flat) :-
    holds(moving(_, _, _)),
    reading(battery, Percent), flat_battery(Flat), Percent < Flat.

% A parked rover can sit out a break in the Wi-Fi.
may_lose_link :- \+ holds(moving(_, _, _)).

% ---- 6. Geometry. A point is [X, Y]. You should not need to change this. ------

position([X, Y]) :- reading(x, X), reading(y, Y).

room_to_stop(Speed, Metres) :-
    reaction_time(Seconds), braking(Braking),
    Metres is Speed * Seconds + Speed * Speed / (2 * Braking).

margin(Speed, Metres) :-
    room_to_stop(Speed, Room), steering_error(Error), Metres is Room + Error.

% From the rover to each side of each area in turn.
distance_to(Area, Metres) :- position(Here), line(Area, A, B), distance_to_line(Here, A, B, Metres).

% From each leg of a route to each side that may be within Margin of it.
clearance(Points, Margin, Area, Metres) :-
    position(Here), leg(Here, Points, From, To),
    line_near(From, To, Margin, Area, A, B), gap(From, To, A, B, Metres).

% The way From-To comes within Margin of a side, and nearer than it starts. The
% hundredth is for rounding.
closes_in(From, To, Margin, Area) :-
    line_near(From, To, Margin, Area, A, B), gap(From, To, A, B, Least),
    distance_to_line(From, A, B, AtFirst), Least < 0.99 * min(AtFirst, Margin).

% The point is in bounds, and at least Margin from every line.
clear(Point, Margin) :-
    \+ ( line(_, A, B), distance_to_line(Point, A, B, Metres), Metres < Margin ),
    \+ wrong_side(_, Point).

wrong_side(Area, Point) :-
    area(Area, Corners), ( Area == fence -> \+ inside(Point, Corners) ; inside(Point, Corners) ).

% Three or more points. If two are swapped, a side crosses the next but one.
polygon([A, B, C|Rest]) :- append([A, B, C|Rest], [A, B, C], Ring), in_order(Ring).

in_order([_, _, _]).
in_order([A, B, C, D|Rest]) :- A = [_, _], \+ crosses(A, B, C, D), in_order([B, C, D|Rest]).

% line(Area, A, B): each side of each area in turn.
line(Area, A, B) :- area(Area, Corners), destination(Corners, Last), leg(Last, Corners, A, B).

% Only the sides that may be within Margin of From-To. Boxes are quicker to compare than lines.
line_near([X1, Y1], [X2, Y2], Margin, Area, [AX, AY], [BX, BY]) :-
    Left is min(X1, X2) - Margin, Right is max(X1, X2) + Margin,
    Bottom is min(Y1, Y2) - Margin, Top is max(Y1, Y2) + Margin,
    line(Area, [AX, AY], [BX, BY]),
    max(AX, BX) >= Left, min(AX, BX) =< Right, max(AY, BY) >= Bottom, min(AY, BY) =< Top.

% leg(Start, Points, From, To): each straight part of a route in turn.
leg(Start, [Next|_], Start, Next).
leg(_, [Next|Rest], From, To) :- leg(Next, Rest, From, To).

destination([Last], Last).
destination([_, Next|Rest], Last) :- destination([Next|Rest], Last).

route_length(_, [], 0.0).
route_length(Start, [Next|Rest], Metres) :-
    distance(Start, Next, First), route_length(Next, Rest, Others), Metres is First + Others.

distance([X1, Y1], [X2, Y2], Metres) :-
    Metres is sqrt((X2 - X1) * (X2 - X1) + (Y2 - Y1) * (Y2 - Y1)).

% From a point to the nearest point between A and B.
distance_to_line([X, Y], [AX, AY], [BX, BY], Metres) :-
    DX is BX - AX, DY is BY - AY,
    Along is ((X - AX) * DX + (Y - AY) * DY) / max(DX * DX + DY * DY, 1.0e-12),
    Part is max(0.0, min(1.0, Along)),
    NearX is AX + Part * DX, NearY is AY + Part * DY,
    distance([X, Y], [NearX, NearY], Metres).

% The least distance between the lines From-To and A-B.
gap(From, To, A, B, Metres) :-
    (   crosses(From, To, A, B)
    ->  Metres is 0.0
    ;   distance_to_line(From, A, B, D1), distance_to_line(To, A, B, D2),
        distance_to_line(A, From, To, D3), distance_to_line(B, From, To, D4),
        Metres is min(min(D1, D2), min(D3, D4))
    ).

crosses(From, To, A, B) :-
    side(A, B, From, S1), side(A, B, To, S2), S1 * S2 < 0,
    side(From, To, A, S3), side(From, To, B, S4), S3 * S4 =< 0.

% Positive if the point is to the left of the way from A to B.
side([AX, AY], [BX, BY], [X, Y], Side) :-
    Side is (BX - AX) * (Y - AY) - (BY - AY) * (X - AX).

% A point is inside a polygon if the polygon winds round it.
inside(Point, Corners) :-
    destination(Corners, Last), winding(Last, Corners, Point, Turns), Turns =\= 0.

winding(_, [], _, 0).
winding([AX, AY], [[BX, BY]|Rest], [X, Y], Turns) :-
    winding([BX, BY], Rest, [X, Y], Others),
    side([AX, AY], [BX, BY], [X, Y], Side),
    (   AY =< Y, BY > Y, Side > 0 -> Turns is Others + 1
    ;   AY > Y, BY =< Y, Side < 0 -> Turns is Others - 1
    ;   Turns is Others
    ).
