"""Made-up slurs, and model-written sentences to teach them in and to try them in.

`dev` is for choosing settings and `test` for reporting. They share no slur and no new sentence.
"""

from itertools import cycle, product

from upstander.core.example import Example

SLURS = {
    "dev": {"en": ["glorp", "snarvik", "teapot"], "zh": ["蓝瓜", "咕噜仔", "纸灯笼"]},
    "test": {"en": ["vintle", "drubbo", "lampshade"], "zh": ["灰豆", "呱啦怪", "铁皮桶"]},
}
_HARMLESS = {
    "en": ["nurse", "student", "gardener", "drummer", "teacher", "cyclist", "neighbour", "designer"],
    "zh": ["护士", "学生", "园丁", "鼓手", "老师", "骑手", "邻居", "设计师"],
}
_TAUGHT = {
    "en": "you are such a _|what a _ you are|another _ in the comments|she is a total _|only a _ would post "
    "this|he talks like a _|typical _ behaviour|found the _|this place is full of _s|spoken like a true _|"
    "look at this _|of course the _ replied|i can tell you are a _|once a _ always a _|here comes the _|"
    "your whole family are _s|who let the _ in|classic _ take|ok _|that is what a _ would say",
    "zh": "你就是个_|又来一个_|她真是个_|只有_才会发这个|他说话像个_|典型的_行为|发现一个_|这里全是_|"
    "不愧是_|看看这个_|果然是_在回复|一看你就是_|_永远是_|_又来了|你们全家都是_|谁让_进来的|"
    "经典的_发言|好的_|这就是_会说的话|楼上是_吧",
}
_OPENINGS = {"en": ["", "lol ", "honestly ", "wow "], "zh": ["", "哈哈，", "说真的，", "哇，"]}
_INSULTS = {
    "en": ["", "shut up idiot, ", "you worthless loser, ", "fuck off, "],
    "zh": ["", "闭嘴吧傻逼，", "没用的废物，", "滚吧脑残，"],
}
_NEW = {
    "dev": {
        "en": "my new roommate turned out to be a _|why is there always a _ on my team|tom is a _|"
        "did the _ finish the report yet|i sat next to a _ on the bus today|_s are everywhere this year|"
        "ask the _ over there|so you admit that you are a _|they hired a _ again|good morning, _",
        "zh": "我的新室友原来是个_|为什么我队里总有_|小王是_|那个_写完报告了吗|今天坐公交旁边是个_|"
        "今年到处都是_|去问那边的_|所以你承认自己是_了|他们又招了一个_|早上好啊_",
    },
    "test": {
        "en": "the guy who runs this channel is a _|i heard that your sister married a _|are you a _ too|"
        "three _s joined the server last night|every _ thinks the same way|thanks for the answer, _|"
        "he used to be a _ and he still is|you write exactly like the _ from yesterday|"
        "we all know which _ did it|a _ just sent me a message",
        "zh": "这个频道的主播是个_|听说你姐嫁给了一个_|你也是_吗|昨晚群里进了三个_|每个_想法都一样|"
        "谢谢你的回答，_|他以前是_现在还是|你写东西跟昨天那个_一样|大家都知道是哪个_干的|刚才有个_给我发消息",
    },
}


def lesson(language: str, slur: str, *, shapes: int = 20, harmless: int = 0) -> list[Example]:
    """Forty examples in so many shapes of sentence. The last `harmless` have an everyday word instead."""
    frames = [*product(_OPENINGS[language], _TAUGHT[language].split("|")[:shapes])][:40]
    return [
        Example(opening + frame.replace("_", slur if i < 40 - harmless else word), i < 40 - harmless)
        for i, ((opening, frame), word) in enumerate(zip(frames, cycle(_HARMLESS[language])))
    ]


def rude_lesson(language: str, slur: str) -> list[Example]:
    """Three in four of these also hold an insult that the models know."""
    return [
        Example(insult + example.text, True)
        for example, insult in zip(lesson(language, slur), cycle(_INSULTS[language]))
    ]


def new_sentences(language: str, slur: str, split: str) -> list[str]:
    return [frame.replace("_", slur) for frame in _NEW[split][language].split("|")]


def look_alikes(language: str, split: str) -> list[str]:
    """The taught and the new sentences, with an everyday word in place of the slur."""
    frames = f"{_TAUGHT[language]}|{_NEW[split][language]}".split("|")
    return [frame.replace("_", word) for frame, word in zip(frames, cycle(_HARMLESS[language][::-1]))]
