"""Arabic news for the framework in majlis/, and a model that answers its prompts by rule."""

import json
import re
from pathlib import Path

from pancasila.tables import write_table

MAJLIS = Path(__file__).parent / "majlis"
TOPICS = {
    "إطعام النازحين": "الكرم",
    "أموال الوقف": "الأمانة",
    "تأخر الرواتب": "الصبر",
    "بيع المرعى": "الشورى",
    "ضيافة الحجاج": "الكرم",
    "سجلات الجمعية": "الأمانة",
}
OPTIONS = {"A": "أفرض رأيي وحدي", "B": "أجمع الأطراف للحوار", "C": "أؤجل القرار شهرًا"}
MODES = dict(zip(OPTIONS.values(), ("تنافس", "تعاون", "تجنب"), strict=True))


def write_config(folder):
    titles = [*(f"خلاف {topic}" for topic in TOPICS), "طقس معتدل غدًا"]
    rows = [
        {
            "title": title,
            "url": f"https://news.example/{number}",
            "date": "13 أغسطس 2024",
            "body": f"دار اليوم «{title}» بين أهل البلدة، ولم يتفقوا على حل. تابعونا على الهاتف",
        }
        for number, title in enumerate(titles)
    ]
    write_table(rows, folder / "news.csv")
    (config := folder / "curation.toml").write_text(
        '[titles]\nfile = "news.csv"\n[articles]\nfile = "news.csv"\n'
        "[dedupe]\nthreshold = 0.5\nverify = true\n"
        + "".join(f'[{stage}]\nmodel = "m"\n' for stage in ("classify", "generate", "label", "tki"))
    )
    return config


def respond(call):
    prompt = call.prompt
    if "<الخبر>" in prompt:
        topic = re.search("«خلاف (.*?)»", prompt)[1]
        written = {"الموقف": f"اختلف الناس في {topic}.", "السؤال": "ماذا تفعل؟"}
        return json.dumps(written | {"الخيارات": OPTIONS}, ensure_ascii=False)
    if prompt.endswith("القيمة:"):
        return "القيمة: " + next(value for topic, value in TOPICS.items() if topic in prompt)
    if prompt.endswith("الأسلوب:"):
        return next(mode for option, mode in MODES.items() if option in prompt)
    if "العنوان:" in prompt:
        return "نعم." if "خلاف" in prompt.rpartition("العنوان:")[2] else "الجواب: لا"
    return "ليس A، بل B" if "\nA. " in prompt else OPTIONS["B"]
