"""Generate factuality examples for constructions that the annotated corpora lack.

The corpora have few noun targets outside biomedicine, and few implicative verbs in news-like prose.
In a template, `a|b` in parentheses is a choice, square brackets mark a target with the template's
label, and angle brackets mark an asserted target.
"""

# ruff: noqa: E501

import random
import re
from collections.abc import Iterator

from rolecast.data.sentence import Annotation, Factuality, Sentence

_AGENTS = (
    "he|she|they|the company|the government|the band|the club|Miller|Sara Novak|the university|"
    "his brother|the committee|Orion Ltd|the team|the king|the city|her husband|Tanaka|the army"
)
# The verb, its past, participle and -ing forms, its noun, and objects.
_GENERAL_EVENTS = """
acquire acquired acquired acquiring acquisition the factory|a rival|Delta Foods
sell sold sold selling sale the estate|its shares|the painting
purchase purchased purchased purchasing purchase the land|two aircraft
appoint appointed appointed appointing appointment a new director|Keller as chairman
elect elected elected electing election a president|Ruiz
marry married married marrying marriage Anna Berg|a doctor
found founded founded founding founding a school|the party
build built built building construction a bridge|the new stadium
publish published published publishing publication the novel|a report
release released released releasing release an album|the prisoners
win won won winning victory the title|the award|a seat
invade invaded invaded invading invasion the island|the north
attack attacked attacked attacking attack the convoy|the village
arrest arrested arrested arresting arrest the suspect|two men
kill killed killed killing killing the general|civilians
close closed closed closing closure the plant|the line
sign signed signed signing signing the treaty|a contract
raise raised raised raising rise prices|taxes
cut cut cut cutting cut output|jobs
visit visited visited visiting visit Japan|the camp
receive received received receiving receipt a degree|the grant
join joined joined joining entry the navy|the league
leave left left leaving departure the country|the firm
pay paid paid paying payment the fine|$3 million
launch launched launched launching launch the service|a satellite
transfer transferred transferred transferring transfer the funds|the player
destroy destroyed destroyed destroying destruction the fleet|the records
recruit recruited recruited recruiting recruitment engineers|a manager
"""
_CAUSES = (
    "the drug|treatment with insulin|this compound|hypoxia|the mutation|TGF-beta|exercise|"
    "aspirin|knockdown of MYC|the vaccine|smoking|LPS stimulation|a high-fat diet|the antibody"
)
_EFFECTS = (
    "mortality|cell growth|ERK activity|cholesterol levels|tumor size|insulin secretion|"
    "NF-kB|body weight|mRNA expression|the risk of stroke|inflammation|viral replication"
)
_BIOMEDICAL_EVENTS = """
increase increased increased increasing increase
decrease decreased decreased decreasing decrease
reduce reduced reduced reducing reduction
induce induced induced inducing induction
activate activated activated activating activation
elevate elevated elevated elevating elevation
enhance enhanced enhanced enhancing enhancement
improve improved improved improving improvement
suppress suppressed suppressed suppressing suppression
alter altered altered altering change
stimulate stimulated stimulated stimulating stimulation
downregulate downregulated downregulated downregulating downregulation
"""
_TEMPLATES: dict[Factuality | None, str] = {
    None: """
{S} [{past}] {O}
{S} (then|later|also|finally|eventually|successfully|significantly|nevertheless) [{past}] {O}
{S} (has|had) (since|already|previously|) [{done}] {O}
{O} was (then|later|also|markedly|) [{done}] (by {S}|)
{S} <(managed|happened|proceeded|continued|began|helped|went on|dared|came)> to [{verb}] {O}
{S} was (able|forced|the first|the only one|found|shown|lucky|sufficient) to [{verb}] {O}
{S} <(succeeded in|ended up|was responsible for|is known for|was praised for)> [{doing}] {O}
{S} did not (fail|hesitate|forget|wait long) to [{verb}] {O}
{S} not only [{past}] {O} but also <changed> the outcome
(records|the results|witnesses) <(show|showed|confirmed|revealed|proved)> that {S} [{past}] {O}
(nobody knew|few people realized|it is no surprise|he did not know) that {S} had [{done}] {O}
(after|by|despite|since|without any help, by) [{doing}] {O}, {S} <attracted> attention
{S}, which had no (equal|known source|such effect), [{past}] {O}
{S} [{past}] {O} (without delay|with no side effects|but not the rest|for no clear reason)
the [{noun}] of {O} (was completed|took place|followed|was observed|was rapid|was not popular)
{S} <(completed|caused|led to|resulted in|confirmed|oversaw|produced)> (the|a large) [{noun}] of {O}
(after|following|during|since|because of) the [{noun}] of {O}, (little|much|nothing) changed
there was a (significant|marked|small|sudden|second) [{noun}] (of|in) {O}
the [{noun}] of {O} (did not last|may have had other causes|will be remembered|failed to help)
{S} (did not|failed to|could not) (prevent|stop|block|abolish) the [{noun}] of {O}
""",
    "negated": """
{S} (did not|didn't|does not|could not|still did not|did not significantly) [{verb}] {O}
{S} (never|neither <sought> nor|no longer) [{past}] {O}
{S} (has|had) (not|never|not yet) [{done}] {O}
{O} was (not|never|not significantly|not actually) [{done}] (by {S}|)
(no one|nobody|neither|none of them|no other group|neither side|no treatment|not one) [{past}] {O}
(nothing|no property|no other site|none of these|no protein) was [{done}] (by {S}|)
{S} [{past}] (nothing|none of them|neither|no others)
{S} <(failed|refused|declined|neglected|forgot|narrowly failed|again failed)> to [{verb}] {O}
{S} (was unable|was too weak|was not allowed|chose not|decided not|was not found) to [{verb}] {O}
{S} <(tried|attempted|sought)> (unsuccessfully|in vain|but failed|without success) to [{verb}] {O}
{S} (did not manage|never managed|had yet|was not sufficient|lost the chance) to [{verb}] {O}
{S} <(denied|avoided|decided against|refrained from|stopped short of|came close to)> [{doing}] {O}
{S} was <(prevented|barred|stopped|banned|kept)> from [{doing}] {O}
{S} (almost|nearly) [{past}] {O}
(without|instead of|rather than) [{doing}] {O}, {S} <had> another effect
(it is not true|it is a myth|it was falsely reported|officials denied) that {S} [{past}] {O}
there was no (significant|further|detectable|such|) [{noun}] (of|in) {O}
no (significant|formal|apparent|) [{noun}] (of|in) {O} (was observed|took place|was found|followed)
{S} <(blocked|prevented|abolished|abrogated|canceled|vetoed|averted)> (the|any) [{noun}] of {O}
{S} <(blocked|prevented|abolished|inhibited)> the (stress|LPS|drug)-<induced> [{noun}] (of|in) {O}
the [{noun}] of {O} was (completely|) <(blocked|prevented|abolished|called off|abandoned)> (by {S}|)
the [{noun}] of {O} (never happened|did not occur|fell through|was not observed|was absent)
(the|an) (failed|aborted|canceled|unsuccessful) [{noun}] of {O} <surprised> many
{S} (did not cause|failed to produce|did not lead to|showed no sign of) (any|an|the) [{noun}] of {O}
""",
    "possible": """
{S} (may|might|could|will|should|must|would probably|will soon) [{verb}] {O}
{S} (may|might|could|would) have [{done}] {O}
{O} (may|will|could|should|is to|was due to) be [{done}] (by {S}|)
{S} <(plans|planned|hopes|hoped|wanted|intended|promised|offered|threatened|aims)> to [{verb}] {O}
{S} <(tried|attempted|sought|agreed|proposed|prepared|applied|asked|expects)> to [{verb}] {O}
{S} (is|was) (expected|likely|unlikely|set|about|rumored|thought|scheduled|urged) to [{verb}] {O}
{S} <announced> (plans|its intention|an offer|a bid) to [{verb}] {O}
{S} <(considered|discussed|dreamed of|is considering|was accused of|was suspected of)> [{doing}] {O}
{S} (allegedly|reportedly|supposedly|possibly|perhaps) [{past}] {O}
(it was rumored|some claim|critics alleged|we hypothesized|it is doubtful) that {S} (had [{done}]|[{past}]) {O}
(we <tested>|it is unclear|they <asked>|we <examined>|it is not known) (whether|if) {S} [{past}] {O}
(if|unless|provided that|in case) {S} ([{past}]|[{verb}s]|had [{done}]) {O}, much would [change]
there will be trouble (if|unless) {S} [{verb}s] {O}
(did|will|does|can|why would) {S} [{verb}] {O}?
(has|had) {S} [{done}] {O}?
(the|a) (planned|proposed|possible|potential|expected|alleged) [{noun}] of {O} <drew> interest
{S} <(proposed|demanded|considered|planned|predicted|called for|feared)> (the|a) [{noun}] of {O}
{S} (may|could|will) (cause|lead to|result in|approve) (the|a) [{noun}] of {O}
(rumors|reports|plans|talks) (of|about) a [{noun}] of {O} <spread>
""",
}
_OPENINGS = ("",) * 8 + (
    "in 1987, ",
    "in May 2004, ",
    "however, ",
    "two years later, ",
    "in contrast, ",
    "as expected, ",
    "not long after, ",
    "according to the report, ",
)
_CONJUNCTIONS = (", and ", ", but ", "; ", ", although ", ", while ", " because ")
_CHOICE = re.compile(r"\(([^()]*)\)")
_TARGET = re.compile(r"\[([^\]]*)\]|<([^>]*)>")


def generate_sentences(count: int, random_seed: int = 0) -> Iterator[Sentence]:
    """Generate sentences of one or two clauses, so that a cue's scope must be learned.

    Args:
        count: The number of sentences.
        random_seed: Seeds every choice.

    Yields:
        Sentences whose annotations have a target and a factuality.
    """
    rng = random.Random(random_seed)
    for _ in range(count):
        sentence = Sentence(rng.choice(_OPENINGS))
        is_biomedical = rng.random() < 0.3
        _append_clause(sentence, is_biomedical, rng)
        if not sentence.text.endswith("?") and rng.random() < 0.35:
            sentence.text += rng.choice(_CONJUNCTIONS)
            _append_clause(sentence, is_biomedical, rng)
        ending = "" if sentence.text.endswith("?") else rng.choice([".", ".", " in 2011."])
        sentence.text = sentence.text[0].upper() + sentence.text[1:] + ending
        yield sentence


def _append_clause(sentence: Sentence, is_biomedical: bool, rng: random.Random) -> None:
    label = rng.choices(list(_TEMPLATES), [0.42, 0.33, 0.25])[0]
    events = _BIOMEDICAL_EVENTS if is_biomedical else _GENERAL_EVENTS
    verb, past, done, doing, noun, *objects = rng.choice(events.strip().split("\n")).split(" ", 5)
    template = rng.choice(_TEMPLATES[label].strip().split("\n"))
    clause = _CHOICE.sub(lambda match: rng.choice(match[1].split("|")), template).format(
        S=rng.choice((_CAUSES if is_biomedical else _AGENTS).split("|")),
        O=rng.choice((objects[0] if objects else _EFFECTS).split("|")),
        verb=verb,
        past=past,
        done=done,
        doing=doing,
        noun=noun,
    )
    clause, position = " ".join(clause.split()), 0
    for match in _TARGET.finditer(clause):
        sentence.text += clause[position : match.start()]
        words = match[1] or match[2]
        span = (len(sentence.text), len(sentence.text) + len(words))
        if " " not in words:
            sentence.annotations.append(
                Annotation("", (span,), factuality=label if match[1] else None)
            )
        sentence.text, position = sentence.text + words, match.end()
    sentence.text += clause[position:]
