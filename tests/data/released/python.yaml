names: Call ReplayBuffer ScratchpadError ToolHistory add_to_scratchpad scratchpad_text
add_to_scratchpad: 0:text 1:folder='.scratchpad' *:source='task'
scratchpad_text: 0:folder='.scratchpad' *:budget=90000
Call: 0:tool 1:at 2:verdict='allow' 3:args=<factory> 4:kind='other' 5:target='' 6:outcome='ok' 7:effects=<factory>
  8:session='' 9:block='' 10:order=0 11:timed=True 12:shown_outcome='ok' 13:sender=None 14:context=None
ToolHistory: 0:size=100 1:calls=()
ReplayBuffer: 0:size=20 1:last=0
ToolHistory.add: 0:call
ToolHistory.search: 0:tool=None 1:within_seconds=None 2:verdict=None 3:now=None
ToolHistory.clear: ''
ReplayBuffer.append: 0:kind 1:block=None
ReplayBuffer.after: 0:event_id=None
ReplayBuffer.clear: ''
